//! The scripts of `infra/`, with a stub of the Azure CLI that keeps state and runs its real queries.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::infra::parameter_names;
use crate::infra_package::ZIP;
use crate::support::{Finished, checkout, files_under, isolated, run, tool};

const USER: &str = "00000000-0000-4000-8000-000000000001";
const TEAM: &str = "00000000-0000-4000-8000-000000000002";
const ROBOT: &str = "00000000-0000-4000-8000-000000000003";

struct Azure(TempDir);

impl Azure {
    fn new() -> Self {
        let azure = Self(tempfile::tempdir().unwrap());
        let (python, stub) =
            (tool("python/bin/python"), checkout().join("tests/conformance/stub_az.py"));
        let (python, stub) = (python.display(), stub.display());
        let az = format!("[ ! -e \"$STUB_STATE.down\" ] && exec '{python}' '{stub}' \"$@\"");
        for (name, script) in [("az", az.as_str()), ("sleep", "")] {
            let path = azure.0.path().join(name);
            fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        let directory = [(USER, "User"), (TEAM, "Group"), (ROBOT, "ServicePrincipal")]
            .map(|(id, kind)| json!({"id": id, "type": kind}));
        let state = json!({"subscription": "first", "caller": USER, "directory": directory});
        fs::write(azure.0.path().join("state"), state.to_string()).unwrap();
        azure
    }

    fn state(&self) -> Value {
        serde_json::from_slice(&fs::read(self.0.path().join("state")).unwrap()).unwrap()
    }

    fn set(&self, key: &str, value: impl Into<Value>) {
        let mut state = self.state();
        state[key] = value.into();
        fs::write(self.0.path().join("state"), state.to_string()).unwrap();
    }

    fn script(&self, name: &str, arguments: &[&str]) -> Finished {
        let mut command = isolated(checkout().join("infra").join(name));
        let (home, jq) = (self.0.path(), tool("jq/bin"));
        command.env("PATH", format!("{}:{}:/usr/bin:/bin", home.display(), jq.display()));
        run(command.args(arguments).current_dir(home).env("STUB_STATE", home.join("state")))
    }

    fn run(&self, flags: &[&str], parameters: &[&str]) -> Finished {
        self.set("given", Value::Null);
        let place = [ZIP.to_str().unwrap(), "group", "centralus"];
        self.script("deploy", &[flags, place.as_slice(), parameters].concat())
    }

    /// The only one of its kind in Entra.
    #[track_caller]
    fn only(&self, kind: &str) -> Value {
        let [only]: [Value; 1] = serde_json::from_value(self.state()[kind].take()).unwrap();
        only
    }

    /// Each assignment in order, as `OBJECT_ID ROLE`.
    fn assignments(&self) -> Vec<String> {
        let (state, principal) = (self.state(), self.only("principals"));
        let describe = |it: &Value| {
            let mut roles = principal["appRoles"].as_array().unwrap().iter();
            let role = roles.find(|role| role["id"] == it["appRoleId"]).unwrap();
            [&it["principalId"], &role["value"]].map(|text| text.as_str().unwrap()).join(" ")
        };
        state["assignments"].as_array().unwrap().iter().map(describe).collect()
    }

    /// Expects success, and gives the parameters that Azure got.
    fn deploy(&self, flags: &[&str], parameters: &[&str]) -> Value {
        let ran = self.run(flags, parameters);
        assert!(
            ran.assert_succeeded()
                .stdout
                .starts_with("export TOUCHPAPER_SERVER=https://app.example\n")
        );
        self.state()["given"].take()
    }
}

#[test]
fn deploying_makes_every_functions_queue_and_never_replaces_the_sealing_key() {
    let azure = Azure::new();
    let first = azure.deploy(&[], &[]);
    assert!(
        first.as_object().unwrap().keys().all(|name| parameter_names().contains(name.as_str()))
    );
    assert_eq!([&first["plan"]["value"], &first["publisherId"]["value"]], ["flex", ""]);
    let files = files_under(&checkout().join("handlers"));
    let definitions = files.iter().filter(|path| path.ends_with("function.json"));
    let queues = definitions.filter_map(|path| {
        let definition: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        definition["bindings"][0]["queueName"].as_str().map(str::to_owned)
    });
    let supplied: BTreeSet<String> =
        serde_json::from_value(first["queues"]["value"].clone()).unwrap();
    assert_eq!(supplied, queues.collect());
    assert!(
        touchpaper_engine::Keys::parse(first["sealingKey"]["value"].as_str().unwrap()).is_some()
    );

    assert_eq!(azure.deploy(&[], &[])["sealingKey"]["value"], "");
    azure.set("keyRefusals", 1);
    azure.run(&[], &[]).assert_failed_with("Forbidden");
    assert_eq!(azure.state()["given"], Value::Null);
}

#[test]
fn an_update_keeps_each_parameter_that_it_is_not_given() {
    let azure = Azure::new();
    let first = azure.deploy(&[], &["entraClientId=entra", r#"callerRanges=["203.0.113.0/24"]"#]);
    let mut history = azure.state()["history"].take();
    history["queues"]["value"] = json!(["of-an-earlier-release"]);
    history["retired"] = json!({"value": true});
    azure.set("history", history);
    azure.set("subscription", "second");

    let mut expected = first;
    expected["sealingKey"]["value"] = json!("");
    assert_eq!(azure.deploy(&[], &[]), expected);
    expected["callerRanges"]["value"] = json!([]);
    assert_eq!(azure.deploy(&[], &["callerRanges=[]"]), expected);

    azure.set("history", Value::Null);
    azure.run(&[], &[]).assert_failed_with("pass --reset");
    assert_eq!(azure.state()["given"], Value::Null);
    let afresh = azure.deploy(&["--reset"], &[]);
    assert_eq!(
        (&afresh["callerRanges"], &afresh["subscriptions"]["value"]),
        (&Value::Null, &json!(["second"]))
    );
    assert_eq!(afresh["entraClientId"]["value"], "entra");
    assert_eq!(azure.state()["applications"], Value::Null);
}

#[test]
fn the_package_is_published_once_the_key_resolves_though_roles_and_the_start_are_slow() {
    let azure = Azure::new();
    for (fault, times) in [("vaultRefusals", 3), ("publishRefusals", 2), ("slowStarts", 1)] {
        azure.set(fault, times);
    }
    azure.deploy(&[], &[]);
    assert_eq!(azure.state()["published"], json!([{"resolved": true}, {"resolved": true}]));

    for (fault, words) in [
        ("vaultRefusals", "sealing key"),
        ("publishRefusals", "not published"),
        ("slowStarts", "did not answer"),
    ] {
        azure.set(fault, 20);
        assert!(azure.run(&[], &[]).assert_failed_with(words).stdout.contains("TOUCHPAPER_SERVER"));
    }
}

#[test]
fn premium_is_chosen_only_once_azure_has_said_that_the_region_has_it_and_lacks_flex() {
    let azure = Azure::new();
    azure.run(&[], &["plan=free"]).assert_failed_with("flex or premium");
    azure.set("tiers", json!(["ELASTICPREMIUM"]));
    azure.run(&[], &["location=West US"]).assert_failed_with("nor Premium in westus");
    azure.set("regionRefusals", 1);
    azure.run(&[], &[]).assert_failed_with("did not say which plans");
    assert_eq!(azure.state()["history"], Value::Null);

    azure.set("publishRefusals", 2);
    azure.set("slowStarts", 2);
    assert!(azure.run(&[], &[]).assert_succeeded().stderr.contains("billed all the time"));
    let state = azure.state();
    assert_eq!(state["size"], "EP1");
    assert_eq!(state["synced"], 1);
}

#[test]
fn premium_is_kept_through_a_crash_a_reset_and_the_arrival_of_flex() {
    let azure = Azure::new();
    azure.set("tiers", json!(["ELASTICPREMIUM"]));
    // The second write is the upload, so the app has not been restarted.
    azure.set("crashAfter", 2);
    azure.run(&[], &[]).assert_failed_with("not published");
    fs::remove_file(azure.0.path().join("state.down")).unwrap();

    azure.set("tiers", json!(["ELASTICPREMIUM", "FLEXCONSUMPTION"]));
    azure.set("caller", ROBOT);
    assert_eq!(azure.deploy(&["--reset"], &[])["plan"]["value"], "premium");
    assert_eq!(azure.state()["synced"], 2);
    azure.run(&[], &["plan=flex"]).assert_failed_with("cannot move it");
    assert_eq!(azure.state()["given"], Value::Null);

    // This is the way that the refusal advises.
    azure.set("size", Value::Null);
    assert_eq!(azure.deploy(&[], &["plan=flex"])["sealingKey"]["value"], "");
    assert_eq!(azure.state()["size"], "FC1");
}

#[test]
fn one_parameter_sets_up_sign_in_in_each_cloud_though_entra_is_slow() {
    for (cloud, caller) in [("AzureCloud", USER), ("AzureChinaCloud", ROBOT)] {
        let azure = Azure::new();
        azure.set("cloud", cloud);
        azure.set("caller", caller);
        azure.set("lag", 6);
        let ran = azure.run(&[], &["signIn=entra"]);
        ran.assert_succeeded();
        let (application, state) = (azure.only("applications"), azure.state());
        let audience = format!("api://{}", application["appId"].as_str().unwrap());
        assert!(ran.stdout.ends_with(&format!("export TOUCHPAPER_AUDIENCE={audience}\n")));
        assert_eq!(state["given"]["entraClientId"]["value"], application["appId"]);
        assert_eq!(application["identifierUris"], json!([audience]));
        assert_eq!(application["groupMembershipClaims"], "SecurityGroup");
        let api = &application["api"];
        assert_eq!(api["requestedAccessTokenVersion"], 2);
        let cli = json!({
            "appId": "04b07795-8ddb-461a-bbee-02f9e1bf7b46",
            "delegatedPermissionIds": [api["oauth2PermissionScopes"][0]["id"]],
        });
        assert_eq!(api["preAuthorizedApplications"], json!([cli]));
        assert_eq!(azure.only("principals")["appRoleAssignmentRequired"], true);
        assert_eq!(azure.assignments(), [format!("{caller} Touchpaper.Admin")]);
        assert!(!format!("{}{}", state["commands"], ran.output()).contains("token-signature"));
    }
}

#[test]
fn a_run_that_is_cut_off_after_any_write_is_finished_by_the_next() {
    for write in 1.. {
        let azure = Azure::new();
        azure.set("group", json!({"id": "/g", "location": "centralus", "tags": {"cost": "ops"}}));
        azure.set("lag", 3);
        azure.set("crashAfter", write);
        let first = azure.script("entra-application", &["group"]);
        if fs::remove_file(azure.0.path().join("state.down")).is_err() {
            first.assert_succeeded();
            assert!(write > 6);
            break;
        }
        azure.script("entra-application", &["group"]).assert_succeeded();
        assert!(azure.only("applications")["identifierUris"][0].is_string());
        assert_eq!(azure.assignments(), [format!("{USER} Touchpaper.Admin")]);
        assert_eq!(azure.state()["group"]["tags"]["cost"], "ops");
    }
}

#[test]
fn an_application_of_the_same_name_that_another_has_made_is_left_alone() {
    let (theirs, ours) = (Azure::new(), Azure::new());
    theirs.deploy(&[], &["signIn=entra"]);
    let mut planted = theirs.only("applications");
    planted["knownAt"] = json!(0);
    ours.set("applications", json!([planted]));
    let given = ours.deploy(&[], &["signIn=entra"]);
    let applications = ours.state()["applications"].take();
    assert_eq!(applications[0], planted);
    assert_eq!(applications[1]["displayName"], planted["displayName"]);
    assert_eq!(applications[1]["appId"], given["entraClientId"]["value"]);
}

#[test]
fn sign_in_stays_on_until_keys_are_asked_for_and_then_finds_its_application_again() {
    let azure = Azure::new();
    azure.set("noGraphRights", true);
    azure.run(&[], &["signIn=entra"]).assert_failed_with("Cloud Application Administrator");
    azure.run(&[], &["signIn=off"]).assert_failed_with("keys or entra");
    assert_eq!(azure.state()["history"], Value::Null);
    azure.set("noGraphRights", false);
    fs::write(azure.0.path().join("file"), r#"{"parameters": {"signIn": {"value": "entra"}}}"#)
        .unwrap();
    azure.deploy(&[], &["@file"]);
    let sign_in = |flags: &[&str], parameters: &[&str]| {
        let given = azure.deploy(flags, parameters);
        json!([given["signIn"]["value"], given["entraClientId"]["value"]])
    };
    let on = json!(["entra", azure.only("applications")["appId"]]);

    // Whoever updates the service needs no rights in Entra, and gains none.
    azure.set("caller", ROBOT);
    azure.set("noGraphRights", true);
    assert_eq!(sign_in(&[], &[]), on);
    assert_eq!(sign_in(&["--reset"], &[]), on);
    assert_eq!(sign_in(&[], &["signIn=keys"]), json!(["keys", ""]));
    assert_eq!(sign_in(&[], &[]), json!(["keys", ""]));
    azure.set("authentication", json!({"platform": {"enabled": true}}));
    azure.run(&[], &[]).assert_failed_with("did not set up");
    azure.set("noGraphRights", false);
    assert_eq!(sign_in(&[], &["signIn=entra"]), on);
    assert_eq!(azure.assignments(), [format!("{USER} Touchpaper.Admin")]);
}

#[test]
fn a_role_is_assigned_once_to_a_user_a_group_or_a_service_principal() {
    let azure = Azure::new();
    let assign = |role: &str, id: &str| azure.script("assign-role", &["group", role, id]);
    azure.deploy(&[], &[]);
    assign("member", TEAM).assert_failed_with("signIn=entra");
    azure.deploy(&[], &["signIn=entra"]);
    for (role, id) in [("member", TEAM), ("Touchpaper.Viewer", ROBOT), ("admin", USER)] {
        assign(role, id).assert_succeeded();
    }
    assign("owner", TEAM).assert_failed_with("no role owner");
    assign("member", "ada@example.com").assert_failed_with("usage");
    let expected = [(USER, "Admin"), (TEAM, "Member"), (ROBOT, "Viewer")];
    assert_eq!(azure.assignments(), expected.map(|(id, role)| format!("{id} Touchpaper.{role}")));
}

#[test]
fn a_webhook_is_kept_until_it_is_removed_and_its_secrets_are_never_shown() {
    const URL: &str = r#"https://hooks.example/a?sig=hidden&b="\"#;
    let (azure, argument) = (Azure::new(), format!("webhookUrl={URL}"));
    let has_webhook = |parameters: &[&str]| {
        let ran = azure.run(&[], parameters);
        let (output, state) = (ran.assert_succeeded().output(), azure.state());
        let shown = format!("{output}{}{}", state["commands"], state["history"]);
        assert!(!shown.contains("hidden") && !shown.contains("whsec_"), "{shown}");
        let has_webhook = state["given"]["hasWebhook"]["value"] == true;
        assert_eq!(output.contains("--name webhook-secret"), has_webhook);
        has_webhook
    };
    assert!(!has_webhook(&[]));
    azure.run(&[], &["webhookUrl=http://hooks.example"]).assert_failed_with("https://");
    azure.set("deploymentFailures", 1);
    azure.run(&[], &[&argument]).assert_failed_with("DeploymentFailed");
    assert!(!has_webhook(&[]));

    assert!(has_webhook(&[&argument]));
    let secrets = azure.state()["secrets"].take();
    assert_eq!(secrets["webhook-url"], URL);
    let signing = secrets["webhook-secret"].as_str().unwrap().strip_prefix("whsec_").unwrap();
    assert_eq!(STANDARD.decode(signing).unwrap().len(), 32);
    assert!(has_webhook(&[]));
    assert!(!has_webhook(&["webhookUrl="]));
    assert!(!has_webhook(&[]));
    fs::write(azure.0.path().join("url"), format!("{URL}\n")).unwrap();
    assert!(has_webhook(&["webhookUrl=@url"]));
    assert_eq!(azure.state()["secrets"], secrets);

    // Other secrets neither hide the sealing key on a later page nor pass for it.
    azure.set("secrets", json!({"another": "x", "sealing-key": "x"}));
    assert_eq!(azure.deploy(&[], &[])["sealingKey"]["value"], "");
    azure.set("secrets", json!({"webhook-secret": "x"}));
    assert_ne!(azure.deploy(&[], &[])["sealingKey"]["value"], "");
}
