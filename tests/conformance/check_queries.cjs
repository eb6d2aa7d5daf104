// Judges each query in its arguments with Microsoft's Kusto parser, and prints [{findings, columns}].
require("@kusto/language-service-next/bridge");
require("@kusto/language-service-next/Kusto.Language.Bridge");

const { GlobalState, KustoCode, Symbols } = Kusto.Language;

// The columns are those of Microsoft's table reference:
// https://learn.microsoft.com/azure/azure-monitor/reference/tables/apptraces, and apprequests.
const shared = `AppRoleInstance:string, AppRoleName:string, AppVersion:string, _BilledSize:real,
  ClientBrowser:string, ClientCity:string, ClientCountryOrRegion:string, ClientIP:string,
  ClientModel:string, ClientOS:string, ClientStateOrProvince:string, ClientType:string, IKey:string,
  _IsBillable:string, ItemCount:int, Measurements:dynamic, OperationId:string, OperationName:string,
  ParentId:string, Properties:dynamic, ReferencedItemId:string, ReferencedType:string,
  ResourceGUID:string, _ResourceId:string, SDKVersion:string, SessionId:string, SourceSystem:string,
  _SubscriptionId:string, SyntheticSource:string, TenantId:string, TimeGenerated:datetime, Type:string,
  UserAccountId:string, UserAuthenticatedId:string, UserId:string`;
const own = {
  AppTraces: "Message:string, SeverityLevel:int",
  AppRequests: "DurationMs:real, Id:string, Name:string, ResultCode:string, Source:string, Success:bool, Url:string",
};

const tables = Object.entries(own).map(([name, columns]) =>
  Symbols.TableSymbol.From(`(${shared}, ${columns})`).WithName(name),
);
const globals = GlobalState.Default.WithDatabase(new Symbols.DatabaseSymbol.ctor("workspace", tables));
const items = (list) => Bridge.toArray(list);

const judgements = process.argv.slice(2).map((query) => {
  const code = KustoCode.ParseAndAnalyze(query, globals);
  const columns = items(code.ResultType?.Columns ?? []).map((it) => [it.Name, it.Type.Name]);
  return { findings: items(code.GetDiagnostics()).map((it) => it.Message), columns: Object.fromEntries(columns) };
});
console.log(JSON.stringify(judgements));
