//! Holds `infra/`, as the Bicep CLI compiles it, against the code that it serves.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::LazyLock;

use serde_json::{Value, json};
use touchpaper_operations::{EVENTS_QUEUE, setting};
use touchpaper_sandbox::Sandbox;

use crate::programs::bicep;
use crate::support::{checkout, files_under};

const ROLE_DEFINITIONS: &str = "Microsoft.Authorization/roleDefinitions";

const MISSION: Option<&str> = Some("Azure/missionlz, a landing zone for US Government, deploys it");
const LISTED: Option<&str> = Some("Azure lists it for sites in Azure/azure-cli#31943");
const RECORDED: Option<&str> = Some("kubernetes-sigs/cloud-provider-azure recorded a call of it");
const LATER: Option<&str> = Some("kubernetes-sigs/cloud-provider-azure recorded a later version");
const NOTICE: Option<&str> = Some("Key Vault's access-control-default.md says so, in March 2026");

/// Each API that `infra/` may use, with the evidence that US Government and China have it.
/// `None` is a gap, which a newer version would only widen.
const API_VERSIONS: [(&str, &str, [Option<&str>; 2]); 13] = [
    ("Authorization/", "2022-04-01", [MISSION, RECORDED]),
    ("Insights/actionGroups", "2022-06-01", [MISSION, None]),
    ("Insights/components", "2020-02-02", [MISSION, None]),
    ("Insights/metricAlerts", "2018-03-01", [None, None]),
    ("Insights/scheduledQueryRules", "2022-06-15", [MISSION, None]),
    ("KeyVault/", "2026-02-01", [NOTICE, NOTICE]),
    ("ManagedIdentity/", "2023-01-31", [MISSION, LATER]),
    ("OperationalInsights/", "2021-06-01", [MISSION, None]),
    // Bicep chooses this one, for modules.
    ("Resources/deployments", "2022-09-01", [MISSION, None]),
    ("ServiceBus/", "2021-11-01", [None, None]),
    ("Storage/", "2023-05-01", [MISSION, RECORDED]),
    ("Web/", "2022-03-01", [LISTED, None]),
    ("Web/", "2023-12-01", [LISTED, None]),
];

static TEMPLATE: LazyLock<Value> =
    LazyLock::new(|| bicep::build_cleanly(&checkout().join("infra/main.bicep")));

fn read(path: &str) -> String {
    fs::read_to_string(checkout().join(path)).unwrap()
}

/// A module's template, by its name in `main.bicep`.
pub fn module(name: &str) -> &'static Value {
    &TEMPLATE["resources"][name]["properties"]["template"]
}

pub fn parameter_names() -> BTreeSet<&'static str> {
    TEMPLATE["parameters"].as_object().unwrap().keys().map(String::as_str).collect()
}

/// Each value, or its expression, of the settings that both plans have.
pub fn app_settings() -> BTreeMap<String, String> {
    settings_in("settings")
}

fn settings_in(variable: &str) -> BTreeMap<String, String> {
    let settings = &module("app")["variables"][variable];
    let text = |setting: &Value, key: &str| setting[key].as_str().unwrap().to_owned();
    settings.as_array().unwrap().iter().map(|it| (text(it, "name"), text(it, "value"))).collect()
}

/// The ids of the roles that a module assigns to the app on what it makes.
pub fn roles_assigned_by(name: &str) -> Vec<&'static str> {
    let template = module(name);
    // Bicep writes a list, or a map where the module needs a later template language.
    let resources = &template["resources"];
    let listed = resources.as_array().into_iter().flatten();
    let resources = listed.chain(resources.as_object().into_iter().flat_map(|map| map.values()));
    let assignments = resources
        .filter(|it| it["type"] == "Microsoft.Authorization/roleAssignments")
        .filter(|it| it["properties"]["principalId"] == "[parameters('principalId')]");
    let role = |assignment: &Value| {
        let expression = assignment["properties"]["roleDefinitionId"].as_str().unwrap();
        let (_, variable) = expression.split_once("variables('").unwrap();
        template["variables"][variable.split('\'').next().unwrap()].as_str().unwrap()
    };
    assignments.map(role).collect()
}

/// Leaves the app with what `rights.bicep` grants, less the actions that start with `withheld`.
pub fn grant_only_our_rights(sandbox: &Sandbox, subscription: &str, withheld: Option<&str>) {
    const BUILDER: &str = "b111de40-0000-4000-8000-000000000001";
    let (rights, scope) = (module("rights"), format!("/subscriptions/{subscription}"));
    let resources = &rights["resources"];
    let names: Vec<_> = resources.as_object().unwrap().keys().collect();
    assert_eq!(names, ["builder", "builds", "assigns"]);
    assert_eq!(resources["assigns"]["properties"]["condition"], "[variables('onlyClusterRoles')]");
    let mut role = resources["builder"]["properties"].clone();
    role["roleName"] = json!("Builder");
    role["assignableScopes"] = json!([scope]);
    let actions = role["permissions"][0]["actions"].as_array_mut().unwrap();
    actions.retain(|action| !withheld.is_some_and(|it| action.as_str().unwrap().starts_with(it)));
    let [assigner, condition] =
        ["assigner", "onlyClusterRoles"].map(|name| rights["variables"][name].as_str().unwrap());
    let app = sandbox.account().app.object_id;
    sandbox.provide(touchpaper_sandbox::Existing::Subscription { id: subscription.into() });
    sandbox.change(|world| {
        world.revoke_all(&app);
        let id = format!("{scope}/providers/{ROLE_DEFINITIONS}/{BUILDER}");
        world.put_now(&id, json!({ "properties": role })).unwrap();
        world.grant(&app, BUILDER, &scope, None);
        world.grant(&app, assigner, &scope, Some(condition));
    });
}

/// The settings that the code has names for.
fn known_settings() -> BTreeSet<String> {
    let source = read("crates/operations/src/settings.rs");
    let constants = source.lines().filter(|line| line.trim_start().starts_with("pub const "));
    constants.filter_map(|line| Some(line.split('"').nth(1)?.to_owned())).collect()
}

#[test]
fn it_builds_without_a_warning_and_a_misspelt_property_would_give_one() {
    let copy = tempfile::tempdir().unwrap();
    let vault = copy.path().join("vault.bicep");
    // This Bicep has no types for the version of Key Vault's API that we deploy.
    let typed = read("infra/modules/vault.bicep").replace("@2026-02-01", "@2023-07-01");
    fs::write(&vault, typed.replace("enablePurgeProtection", "purgeProtection")).unwrap();
    let warnings = bicep::build(&vault).stderr;
    assert!(warnings.trim().lines().count() == 1 && warnings.contains("BCP037"), "{warnings}");

    let template = TEMPLATE.to_string().to_lowercase();
    assert!(
        !template.contains("listkeys(")
            && !template.contains(touchpaper_sandbox::arm::role_id("Owner").unwrap())
    );
}

#[test]
fn its_settings_are_those_that_the_code_and_the_bindings_read() {
    let (given, known) = (app_settings(), known_settings());
    let is_the_hosts = |name: &str| {
        name.starts_with("APPLICATIONINSIGHTS_")
            || ["__credential", "__clientId", "_WORKER_RUNTIME"].iter().any(|it| name.ends_with(it))
            || ["__queueServiceUri", "__tableServiceUri"].iter().any(|it| name.ends_with(it))
    };
    let example: Value = serde_json::from_str(&read("local.settings.example.json")).unwrap();
    let example = example["Values"].as_object().unwrap();
    for name in given.keys().chain(example.keys()) {
        assert!(known.contains(name) || is_the_hosts(name), "nothing reads {name}");
    }
    let manual = read("docs/settings.md");
    for name in &known {
        // Only a stamp has a private authority, and `infra/` is never deployed to one.
        let is_needed = name.starts_with("TOUCHPAPER_") && name != setting::CLOUD_CA;
        assert!(given.contains_key(name) || !is_needed, "infra lacks {name}");
        assert!(manual.contains(&format!("`{name}`")), "docs/settings.md lacks {name}");
    }
    for function in touchpaper_handlers::FUNCTIONS.iter().filter(|it| it.queue().is_some()) {
        let definition: Value = serde_json::from_str(function.definition).unwrap();
        let connection = definition["bindings"][0]["connection"].as_str().unwrap();
        let namespace = format!("{connection}__fullyQualifiedNamespace");
        assert!(given.contains_key(&namespace) && example.contains_key(&namespace), "{namespace}");
    }
    assert!(!given.contains_key(setting::STORAGE) && !given.contains_key(setting::BUS));
    let events = module("bus")["resources"]["events"]["name"].as_str().unwrap();
    assert!(events.contains(&format!("'{EVENTS_QUEUE}'")), "{events}");
}

#[test]
fn premium_has_the_settings_of_flex_and_adds_only_its_runtime_and_its_package() {
    assert_eq!(
        module("app")["resources"]["app"]["properties"]["siteConfig"]["appSettings"],
        "[concat(variables('settings'), \
         if(variables('isPremium'), variables('premiumSettings'), createArray()))]"
    );
    let added = json!({
        "FUNCTIONS_EXTENSION_VERSION": "~4",
        "FUNCTIONS_WORKER_RUNTIME": "custom",
        "WEBSITE_RUN_FROM_PACKAGE": "[variables('packageUrl')]",
        "WEBSITE_RUN_FROM_PACKAGE_BLOB_MI_RESOURCE_ID": "[parameters('identityId')]",
    });
    assert_eq!(json!(settings_in("premiumSettings")), added);
    assert!(app_settings().keys().all(|name| added.get(name).is_none()));
}

/// The type and API version of each resource, through every module.
fn apis_in(value: &Value) -> Vec<(&str, &str)> {
    match value {
        Value::Array(items) => items.iter().flat_map(apis_in).collect(),
        Value::Object(fields) => {
            let own = value["type"].as_str().zip(value["apiVersion"].as_str());
            fields.values().flat_map(apis_in).chain(own).collect()
        }
        _ => Vec::new(),
    }
}

#[test]
fn it_uses_only_the_listed_api_versions_and_no_host_of_the_public_cloud() {
    let files = files_under(&checkout().join("infra"));
    let text: String = files.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    let mut used = apis_in(&TEMPLATE);
    for line in text.lines() {
        if let Some((url, rest)) = line.split_once("api-version=") {
            let is_vault = url.contains("$vault/");
            let kind = if is_vault { "Microsoft.KeyVault/vaults" } else { "Microsoft.Web/sites" };
            used.push((kind, &rest[.."2000-01-01".len()]));
        }
    }
    let row = |(kind, version): (&str, &str)| {
        let kind = kind.strip_prefix("Microsoft.").unwrap();
        let found = API_VERSIONS.iter().position(|it| kind.starts_with(it.0) && version == it.1);
        found.unwrap_or_else(|| panic!("find out if each cloud has {kind}@{version}, and list it"))
    };
    let rows: BTreeSet<_> = used.into_iter().map(row).collect();
    assert_eq!(rows.len(), API_VERSIONS.len(), "a listed version is no longer used");

    for host in ["windows.net", "azure.com", "azure.net", "azurewebsites", "microsoftonline"] {
        assert!(!text.contains(host), "{host}");
    }
    // From a name alone, the Functions host makes addresses in the public cloud.
    assert!(!app_settings().contains_key(setting::STORAGE_ACCOUNT));
}

#[test]
fn the_app_may_assign_and_remove_exactly_the_roles_that_clusters_are_given() {
    let guids = |text: &str| -> BTreeSet<String> {
        let words = text.split(|c: char| !c.is_ascii_hexdigit() && c != '-');
        words.filter(|word| word.len() == 36).map(str::to_owned).collect()
    };
    let used = guids(&read("crates/blueprint/src/roles.rs"));
    let condition = module("rights")["variables"]["onlyClusterRoles"].as_str().unwrap();
    let (write, delete) = condition.split_once("AND").unwrap();
    assert_eq!([guids(write), guids(delete)], [used.clone(), used]);
}

#[test]
fn the_backup_account_keeps_what_is_deleted_or_overwritten_and_the_records_account_does_not() {
    let keeps_blobs = |name| module(name).to_string().contains("\"deleteRetentionPolicy\":{");
    assert_eq!(["backup", "storage"].map(keeps_blobs), [true, false]);
    let writer = touchpaper_sandbox::arm::role_id("Storage Blob Data Contributor").unwrap();
    assert_eq!(roles_assigned_by("backup"), [writer]);
}

#[test]
fn only_the_fleet_page_is_let_past_sign_in_and_keys_turn_it_off() {
    let authentication = &module("app")["resources"]["authentication"];
    assert_eq!(authentication["condition"], Value::Null);
    let properties = &authentication["properties"];
    assert_eq!(properties["platform"]["enabled"], "[variables('usesEntra')]");
    assert_eq!(properties["globalValidation"]["excludedPaths"], json!(["/api/v1/fleet"]));
}

#[test]
fn a_secret_is_secure_in_each_deployment_whose_history_would_show_it() {
    for name in ["sealingKey", "webhookUrl", "webhookSecret"] {
        for template in [&*TEMPLATE, module("vault")] {
            assert_eq!(template["parameters"][name]["type"], "securestring", "{name}");
        }
    }
}
