"""Stands in for the Azure CLI's commands that infra/ uses, with its own query language.

STUB_STATE names a JSON file, which holds what Azure would have and takes each change.
It refuses every command, option, address and property that it does not know.
"""

import base64
import json
import os
import re
import sys
import uuid
from pathlib import Path
from typing import Any, NoReturn

STATE = Path(os.environ["STUB_STATE"])
WORDS = sys.argv[1:]
state: dict[str, Any] = json.loads(STATE.read_text())

# Each command's required options, and then its optional ones.
COMMANDS = {
    "account show": ("", ""),
    "account get-access-token": ("", ""),
    "cloud show": ("", ""),
    "group exists": ("name", ""),
    "group show": ("name", ""),
    "group create": ("name location", ""),
    "tag update": ("resource-id operation tags", ""),
    "resource list": ("", "resource-group resource-type"),
    "rest": ("url", "method headers body"),
    "deployment group create": ("resource-group template-file", "name parameters"),
    "deployment group show": ("resource-group name", ""),
    "functionapp deployment source config-zip": ("resource-group name src", ""),
    "storage blob upload": ("blob-url file", "auth-mode overwrite no-progress"),
}
PACKAGE_URL = "https://account.example/packages/touchpaper.zip"
SIZES = {"flex": "FC1", "premium": "EP1"}
# These are as the CLI has them, with and without the last slash.
GRAPHS = {
    "AzureCloud": "https://graph.microsoft.com/",
    "AzureUSGovernment": "https://graph.microsoft.us/",
    "AzureChinaCloud": "https://microsoftgraph.chinacloudapi.cn",
}
GRAPH = GRAPHS[state.get("cloud", "AzureCloud")]
# The writable properties that it knows, from Graph's reference.
SCOPE = {"id": uuid.UUID, "value": str, "type": str, "isEnabled": bool}
SCOPE |= {"adminConsentDisplayName": str, "adminConsentDescription": str}
ROLE = {"id": uuid.UUID, "value": str, "displayName": str, "description": str}
APPLICATION = {
    "displayName": str,
    "signInAudience": {"AzureADMyOrg", "AzureADMultipleOrgs"},
    "groupMembershipClaims": {"None", "SecurityGroup", "All"},
    "identifierUris": [str],
    "appRoles": [
        {**ROLE, "isEnabled": bool, "allowedMemberTypes": [{"User", "Application"}]}
    ],
    "api": {
        "requestedAccessTokenVersion": {1, 2, None},
        "oauth2PermissionScopes": [SCOPE],
        "preAuthorizedApplications": [
            {"appId": uuid.UUID, "delegatedPermissionIds": [uuid.UUID]}
        ],
    },
}
PRINCIPAL = {"appId": uuid.UUID, "appRoleAssignmentRequired": bool}
ASSIGNMENT = dict.fromkeys(["principalId", "resourceId", "appRoleId"], uuid.UUID)


def parse() -> tuple[str, dict[str, list[str]]]:
    command: list[str] = []
    options: dict[str, list[str]] = {}
    values = command
    for word in WORDS:
        if word.startswith("--"):
            values = options[word[2:]] = []
        else:
            values.append(word)
    required, optional = (it.split() for it in COMMANDS[" ".join(command)])
    if not {*required} <= {*options} <= {*required, *optional, "query", "output"}:
        sys.exit(f"ERROR: unrecognized or missing arguments: {[*options]}")
    return " ".join(command), options


COMMAND, OPTIONS = parse()


def option(name: str) -> str:
    [value] = OPTIONS[name]
    return value


def fails(what: str) -> bool:
    """Whether the test wants this to go wrong once more."""
    state[what] = state.get(what, 0) - 1
    return bool(state[what] >= 0)


def wrote() -> None:
    """Loses the answer to the write that the test chose, and every call after it."""
    state["writes"] = state.get("writes", 0) + 1
    if state["writes"] == state.get("crashAfter"):
        STATE.with_suffix(".down").touch()
        sys.exit("ERROR: Connection aborted.")


def tiers() -> list[str]:
    """What the tests' region offers."""
    return list(state.get("tiers", ["ELASTICPREMIUM", "FLEXCONSUMPTION"]))


def deploy() -> Any:
    template = Path(option("template-file")).read_text()
    declared = re.findall(
        r"^(@secure\(\)\n)?param (\w+) ([^=\n]+)", template, re.MULTILINE
    )
    types = {name: kind.strip() for _, name, kind in declared}
    given: dict[str, Any] = {}
    for word in OPTIONS["parameters"]:
        if word.startswith("@"):
            file = json.loads(Path(word[1:]).read_text())
            given |= file.get("parameters", file)
        else:
            name, text = word.split("=", 1)
            is_text = types[name] == "string" or types[name].startswith("'")
            given[name] = {"value": text if is_text else json.loads(text)}
    for name, it in given.items():
        kind = types.get(name)
        if not kind or (kind.startswith("'") and f"'{it['value']}'" not in kind):
            sys.exit(f"ERROR: InvalidTemplate: the parameter {name} is not valid.")
    state["given"] = given
    # Azure's history gives each parameter's type, and no secure value.
    state["history"] = {name: {"type": "Any", **it} for name, it in given.items()}
    state["history"] |= {
        name: {"type": "SecureString"} for it, name, _ in declared if it
    }
    if fails("deploymentFailures"):
        sys.exit("ERROR: DeploymentFailed")
    value = {name: it["value"] for name, it in given.items()}
    for name, secret in [
        ("sealingKey", "sealing-key"),
        ("webhookUrl", "webhook-url"),
        ("webhookSecret", "webhook-secret"),
    ]:
        if value.get(name):
            state.setdefault("secrets", {})[secret] = value[name]
    size = SIZES[value["plan"]]
    if size == "FC1" and "FLEXCONSUMPTION" not in tiers():
        sys.exit("ERROR: DeploymentFailed: the region does not offer the plan.")
    if state.get("size") not in (None, size):
        sys.exit("ERROR: DeploymentFailed: the plan cannot be changed.")
    state["size"] = size
    state["publishers"] = [*state.get("publishers", []), value["publisherId"]]
    registration = {"registration": {"clientId": value["entraClientId"]}}
    state["authentication"] = {
        "platform": {"enabled": value["signIn"] == "entra"},
        "identityProviders": {"azureActiveDirectory": registration},
    }
    state["references"] = ["sealing-key"]
    if value["hasWebhook"]:
        state["references"] += ["webhook-url", "webhook-secret"]
    wrote()
    outputs = {"app": {"value": "app"}, "host": {"value": "app.example"}}
    outputs["packageUrl"] = {"value": PACKAGE_URL}
    return {"properties": {"outputs": outputs}}


def page(items: list[Any], link: str) -> Any:
    """Gives one item at a time, so that a reader that stops at the first page misses some."""
    url, _, skipped = option("url").partition("skiptoken=")
    start = int(skipped or 0)
    if not skipped:
        url += "&" if "?" in url else "?"
    more = {link: f"{url}skiptoken={start + 1}"} if items[start + 1 :] else {}
    return {"value": items[start : start + 1], **more}


def regions(tier: str) -> Any:
    if fails("regionRefusals"):
        sys.exit("ERROR: Service Unavailable")
    offered = {"Central US EUAP": ["FLEXCONSUMPTION"], "Central US": tiers()}
    listed = [
        {"name": name, "properties": {"orgDomain": ";".join(["PUBLIC", *its])}}
        for name, its in offered.items()
        if tier.upper() in its
    ]
    return page(listed, "nextLink")


def resource_manager(method: str, url: str) -> Any:
    path, _, text = url.partition("?")
    query = dict(it.split("=") for it in text.split("&"))
    if "api-version" not in query:
        sys.exit("ERROR: MissingApiVersionParameter")
    if method == "get" and path.endswith("/providers/Microsoft.Web/geoRegions"):
        return regions(query["sku"])
    if method == "post" and path.endswith("/sites/app/restart"):
        state["running"] = state.get("uploaded")
        wrote()
        return None
    if method == "post" and path.endswith("/sites/app/syncfunctiontriggers"):
        if not state.get("running") or fails("slowStarts"):
            refuse("Encountered an error (ServiceUnavailable) from host runtime.")
        state["synced"] = state["running"]
        return None
    references = "/sites/app/config/configreferences/appsettings"
    if (method, path) == ("get", "/vault/secrets"):
        if fails("keyRefusals"):
            sys.exit("Forbidden")
        return page([{"name": it} for it in sorted(state["secrets"])], "nextLink")
    if (method, path) == ("get", "/site/config/authsettingsV2"):
        return {"properties": state["authentication"]}
    if method == "post" and path.endswith(f"{references}/refresh"):
        state["resolved"] = not fails("vaultRefusals")
        return None
    if method == "get" and path.endswith(references):
        status = "Resolved" if state.get("resolved") else "AccessToKeyVaultDenied"
        each = [
            status if it in state["secrets"] else "SecretNotFound"
            for it in state["references"]
        ]
        return {"value": [{"properties": {"status": it}} for it in each]}
    sys.exit("ERROR: Not Found")


def refuse(message: str, status: str = "Bad Request") -> NoReturn:
    sys.exit(f"ERROR: {status}({json.dumps({'error': {'message': message}})})")


def fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, dict):
        return all(key in shape and fits(it, shape[key]) for key, it in value.items())
    if isinstance(shape, list):
        return isinstance(value, list) and all(fits(it, shape[0]) for it in value)
    if isinstance(shape, set):
        return value in shape
    if shape is uuid.UUID:
        return bool(re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", value))
    return isinstance(value, shape)


def body(shape: Any) -> Any:
    sent = json.loads(option("body"))
    if not fits(sent, shape):
        refuse("Unexpected contents in request body.")
    return sent


def replicated(kind: str, **having: str) -> list[Any]:
    """What has reached the replica that answers, which takes `lag` calls."""
    known = [it for it in state.get(kind, []) if it.get("knownAt", 0) <= state["clock"]]
    return [it for it in known if having.items() <= it.items()]


def find(kind: str, **having: str) -> Any:
    for found in replicated(kind, **having):
        return found
    refuse(f"Resource '{next(iter(having.values()))}' does not exist.", "Not Found")


def create(kind: str, made: Any, unique: list[str], clash: str) -> Any:
    existing = state.setdefault(kind, [])
    if any(all(it.get(key) == made[key] for key in unique) for it in existing):
        refuse(clash)
    made |= {"id": str(uuid.uuid4()), "knownAt": state["clock"] + state.get("lag", 0)}
    existing.append(made)
    wrote()
    return made


def change(application: Any) -> Any:
    sent = body(APPLICATION)
    scopes = {it["id"] for it in application["api"]["oauth2PermissionScopes"]}
    for client in sent.get("api", {}).get("preAuthorizedApplications", []):
        if not {*client["delegatedPermissionIds"]} <= scopes:
            refuse("A Permission Id cannot be found in the AppPermissions sets.")
    kept = sent.get("appRoles", application["appRoles"])
    if {it["id"] for it in application["appRoles"]} - {it["id"] for it in kept}:
        refuse("Permission (scope or role) cannot be deleted unless disabled first.")
    return application | sent | {"api": application["api"] | sent.get("api", {})}


def upsert(name: str) -> Any:
    for application in replicated("applications", uniqueName=name):
        application |= change(application)
        wrote()
        return None
    if OPTIONS.get("headers") != ["Prefer=create-if-missing"]:
        find("applications", uniqueName=name)
    blank: Any = {"oauth2PermissionScopes": [], "preAuthorizedApplications": []}
    made = change({"api": blank, "appRoles": [], "identifierUris": []})
    if "displayName" not in made:
        refuse("A value is required for property 'displayName'.")
    made |= {"uniqueName": name, "appId": str(uuid.uuid4())}
    clash = "Another object with the same value for property uniqueName already exists."
    return create("applications", made, ["uniqueName"], clash)


def assign(principal: Any) -> Any:
    sent = body(ASSIGNMENT)
    kind = find("directory", id=sent["principalId"])["type"]
    member = "Application" if kind == "ServicePrincipal" else "User"
    roles = {it["id"]: it["allowedMemberTypes"] for it in principal["appRoles"]}
    if sent["resourceId"] != principal["id"]:
        refuse("The resourceId is not the service principal's.")
    if member not in roles.get(sent["appRoleId"], []):
        refuse("Permission being assigned was not found on application")
    clash = "Permission being assigned already exists on the object"
    return create("assignments", sent, [*ASSIGNMENT], clash)


def graph(method: str, path: str) -> Any:
    state["clock"] = state.get("clock", 0) + 1
    if state.get("noGraphRights"):
        refuse("Insufficient privileges to complete the operation.", "Forbidden")
    match method, re.split(r"/|\(|='", path.split("?")[0].removesuffix("')")):
        case "get", ["applications", "uniqueName", name]:
            return find("applications", uniqueName=name)
        case "patch", ["applications", "uniqueName", name]:
            return upsert(name)
        case "patch", ["applications", key]:
            application = find("applications", id=key)
            application |= change(application)
        case "get", ["servicePrincipals", "appId", client]:
            return find("principals", appId=client)
        case "post", ["servicePrincipals"]:
            sent = body(PRINCIPAL)
            if not (backing := replicated("applications", appId=sent["appId"])):
                refuse("The appId does not reference a valid application object.")
            sent["appRoles"] = backing[0]["appRoles"]
            return create("principals", sent, ["appId"], "The name is already in use.")
        case "patch", ["servicePrincipals", key]:
            find("principals", id=key).update(body(PRINCIPAL))
        case "get", ["servicePrincipals", key, "appRoleAssignedTo"]:
            find("principals", id=key)
            return page(replicated("assignments", resourceId=key), "@odata.nextLink")
        case "post", ["servicePrincipals", key, "appRoleAssignedTo"]:
            return assign(find("principals", id=key))
        case _:
            refuse("Resource not found for the segment.")
    wrote()
    return None


def rest(method: str, url: str) -> Any:
    if "://" not in url:
        return resource_manager(method, url)
    # The CLI gets a token only for a host of its current cloud.
    root = GRAPH.rstrip("/") + "/v1.0/"
    if not url.startswith(root):
        refuse("Access token is empty.", "Unauthorized")
    return graph(method, url.removeprefix(root))


def upload() -> None:
    if OPTIONS.get("auth-mode") != ["login"]:
        sys.exit("ERROR: Key based authentication is not permitted on this account.")
    if option("blob-url") != PACKAGE_URL or not Path(option("file")).is_file():
        sys.exit("ERROR: not found")
    if state["caller"] not in state["publishers"] or fails("publishRefusals"):
        sys.exit("ERROR: You do not have the required permissions.")
    if "uploaded" in state and "overwrite" not in OPTIONS:
        sys.exit("ERROR: The specified blob already exists.")
    state["uploaded"] = state.get("uploaded", 0) + 1
    wrote()


def publish() -> None:
    if state["size"] != "FC1":
        sys.exit("ERROR: Conflict. Remove the setting WEBSITE_RUN_FROM_PACKAGE.")
    if fails("publishRefusals"):
        sys.exit("ERROR: Zip deployment failed.")
    state["published"] = [*state.get("published", []), {"resolved": state["resolved"]}]
    # The CLI's probe sends a key and no token. No source exempts it from sign-in.
    if fails("slowStarts") or state["authentication"]["platform"]["enabled"]:
        sys.exit(
            "ERROR: Deployment was successful but the app appears to be unhealthy."
        )


def answer() -> Any:
    match COMMAND:
        case "account show":
            return {"id": state["subscription"]}
        case "account get-access-token":
            claims = json.dumps({"name": "???>>>???", "oid": state["caller"]}).encode()
            payload = base64.urlsafe_b64encode(claims).decode().rstrip("=")
            return {"accessToken": f"header.{payload}.token-signature"}
        case "cloud show":
            return {"endpoints": {"microsoftGraphResourceId": GRAPH}}
        case "group exists":
            return "group" in state
        case "group show":
            return state["group"]
        case "group create":
            state["group"] = {"id": "/g", "location": option("location"), "tags": None}
        case "tag update" if option("resource-id") == state["group"]["id"]:
            kept = {"Merge": state["group"]["tags"] or {}, "Replace": {}}
            tags = dict(it.split("=", 1) for it in OPTIONS["tags"])
            state["group"]["tags"] = kept[option("operation")] | tags
            wrote()
        case "resource list" if option("resource-type") == "Microsoft.Web/serverfarms":
            size = state.get("size")
            return [{"name": "touchpaper-a", "sku": {"name": size}}] if size else []
        case "resource list":
            ids = {
                "Microsoft.KeyVault/vaults": "/vault",
                "Microsoft.Web/sites": "/site",
            }
            ours = {"name": "touchpaper-a", "id": ids[option("resource-type")]}
            return [ours] if "secrets" in state else []
        case "rest":
            return rest(option("method"), option("url"))
        case "deployment group create":
            return deploy()
        case "deployment group show" if state.get("history"):
            return {"properties": {"parameters": state["history"]}}
        case "functionapp deployment source config-zip":
            publish()
        case "storage blob upload":
            upload()
        case _:
            sys.exit("ERROR: not found")
    return None


state.setdefault("commands", []).append(" ".join(WORDS))
try:
    result = answer()
finally:
    STATE.write_text(json.dumps(state))
if "query" in OPTIONS:
    # Many calls have no query, and the import is much of a call's time.
    import jmespath

    result = jmespath.search(option("query"), result)
if result is None:
    pass
elif option("output") == "json":
    print(json.dumps(result))
elif option("output") == "tsv":
    for line in result if isinstance(result, list) else [result]:
        print(line)
