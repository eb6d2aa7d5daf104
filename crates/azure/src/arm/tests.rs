//! The ARM client against scripted replies.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::json;

use super::*;
use crate::{
    Etag, Reaction,
    testing::{Script, credential, json_reply, refusal, reply},
};

fn arm(replies: impl IntoIterator<Item = Response<Bytes>>) -> (Arm, Arc<Script>) {
    let script = Script::new(replies);
    (Arm::new(&Cloud::PUBLIC, credential(), &script.seams()), script)
}

fn group() -> ResourceId {
    ResourceId::group("s", "g")
}

#[tokio::test]
async fn users_text_stays_text_in_a_path_and_a_filter() {
    let (arm, script) =
        arm([refusal(404, "ResourceGroupNotFound"), json_reply(200, json!({"value": []}))]);
    for name in ["..", "", "a\n"] {
        assert_eq!(
            arm.group(&ResourceId::group("s", name)).await.unwrap_err().code(),
            Error::INVALID_INPUT
        );
    }
    arm.group(&ResourceId::group("s", "a/../b?c#%2e\\")).await.unwrap();
    arm.resources_tagged("s", "o'&k").await.unwrap();
    assert_eq!(
        script.sent(0).uri().path(),
        "/subscriptions/s/resourceGroups/a%2F..%2Fb%3Fc%23%252e%5C"
    );
    assert!(script.calls()[1].ends_with("&%24filter=tagName+eq+%27o%27%27%26k%27"));
}

#[tokio::test]
async fn the_token_goes_only_to_this_clouds_arm() {
    for link in [
        "https://management.azure.com.other.test/a",
        "http://management.azure.com/a",
        "https://management.azure.com:8443/a",
    ] {
        let (arm, script) = arm([json_reply(200, json!({"value": [], "nextLink": link}))]);
        assert!(arm.resources_in(&group()).await.unwrap_err().message().starts_with("Refused"));
        assert!(
            arm.poll(&Operation::Status(link.into()))
                .await
                .unwrap_err()
                .message()
                .starts_with("Refused")
        );
        assert_eq!(script.calls().len(), 1);
    }
}

#[tokio::test]
async fn a_list_reads_every_page_but_not_for_ever() {
    let page =
        |value: Value, next: &str| json_reply(200, json!({"value": value, "nextLink": next}));
    let next = "https://management.azure.com:443/more";
    let (client, _) = arm([page(json!([1]), next), page(json!([]), next), page(json!([2]), "")]);
    assert_eq!(client.list(&group(), Api::Resources, None).await.unwrap(), [1, 2]);
    let (client, _) = arm((0..=MAX_PAGES).map(|_| page(json!([]), next)));
    assert!(
        client.list(&group(), Api::Resources, None).await.unwrap_err().message().contains("pages")
    );
}

#[tokio::test]
async fn a_refusal_a_strange_reply_or_silence_is_not_absence() {
    let (arm, _) = arm([
        refusal(403, "AuthorizationFailed"),
        reply(404, &[], "<html/>"),
        reply(200, &[], "<html/>"),
    ]);
    for code in ["AuthorizationFailed", "Http404", Error::UNEXPECTED_REPLY, Error::UNREACHABLE] {
        let error = arm.begin_delete_group(&group()).await.unwrap_err();
        assert_eq!(
            (error.code(), error.call.as_str()),
            (code, "DELETE management.azure.com/subscriptions/s/resourceGroups/g")
        );
    }
}

#[tokio::test]
async fn a_rejected_token_is_replaced() {
    let (arm, script) = arm([refusal(401, "ExpiredAuthenticationToken"), reply(204, &[], "")]);
    assert_eq!(
        arm.cancel_deployment(&group(), "d").await.unwrap_err().reaction(),
        Reaction::Retry { after: None }
    );
    arm.cancel_deployment(&group(), "d").await.unwrap();
    assert_eq!(script.header(1, "authorization").unwrap(), "Bearer second");
    assert_eq!(script.header(1, "content-length").unwrap(), "0");
}

#[tokio::test]
async fn only_three_states_end_a_deployment() {
    let state = |state| json_reply(200, json!({"properties": {"provisioningState": state}}));
    let (arm, _) = arm([state("Unheard"), state("Failed"), refusal(404, "DeploymentNotFound")]);
    let failed = DeploymentState::Failed(Error::new("Failed", "Azure gave no reason."));
    for expected in [Some(DeploymentState::Running), Some(failed), None] {
        assert_eq!(arm.deployment(&group(), "d").await, Ok(expected));
    }
}

#[tokio::test]
async fn a_record_set_is_written_and_deleted_on_a_condition() {
    let id = group().resource("Microsoft.Network/dnsZones", "demo.test").child("CNAME", "*.apps");
    let properties =
        json!({"TTL": 300, "CNAMERecord": {"cname": "lb.test"}, "metadata": {"uid": "1"}});
    let written = json_reply(
        201,
        json!({"id": id.to_string().to_lowercase(), "etag": "e1", "properties": properties}),
    );
    let (arm, script) = arm([written, refusal(412, "PreconditionFailed")]);
    let (data, metadata) =
        (RecordData::Cname("lb.test".into()), BTreeMap::from([("uid".into(), "1".into())]));

    let set = arm
        .put_record_set(&id, &data, 300, &metadata, Precondition::Absent)
        .await
        .unwrap()
        .unwrap();
    assert_eq!(
        set,
        RecordSet { id, etag: Etag("e1".into()), ttl_seconds: 300, data: Some(data), metadata }
    );
    assert_eq!(script.json(0)["properties"], properties);
    assert_eq!(script.header(0, "if-none-match").unwrap(), "*");
    assert_eq!(arm.delete_record_set(&set).await, Ok(false));
    assert_eq!(script.header(1, "if-match").unwrap(), "e1");
}

#[tokio::test]
async fn a_grant_under_another_name_is_not_ours() {
    let grant = RoleAssignment {
        role_definition_id: "r".into(),
        principal_id: "p".into(),
        principal_type: None,
        description: None,
    };
    let body = json!({"properties": {"roleDefinitionId": "r", "principalId": "p"}});
    let (arm, script) = arm([refusal(409, "RoleAssignmentExists"), json_reply(200, body.clone())]);
    assert_eq!(arm.put_role_assignment(&group(), "n", &grant).await, Ok(false));
    assert_eq!(script.json(0), body);
    assert_eq!(arm.role_assignment(&group(), "n").await, Ok(Some(grant)));
}

#[tokio::test]
async fn a_subnet_may_list_several_prefixes() {
    let (arm, _) = arm([json_reply(
        200,
        json!({"properties": {"addressPrefixes": ["10.0.0.0/24", "fd00::/64"]}}),
    )]);
    assert_eq!(arm.subnet(&group()).await.unwrap().unwrap().prefixes, ["10.0.0.0/24", "fd00::/64"]);
}

#[tokio::test]
async fn a_container_says_how_far_it_has_come() {
    let pull = json!([{"type": "Warning", "message": "Pull failed"}, {"type": "Normal", "message": "Pulling"}]);
    for (state, view, expected) in [
        ("Creating", json!(null), ContainerState::Waiting { detail: None }),
        ("Succeeded", json!({"currentState": {"state": "Running"}}), ContainerState::Running),
        (
            "Failed",
            json!({"currentState": {"state": "Terminated", "exitCode": 3}}),
            ContainerState::Exited { code: 3 },
        ),
        (
            "Failed",
            json!({"events": pull}),
            ContainerState::Failed { detail: Some("Pull failed".into()) },
        ),
    ] {
        let body = json!({"properties": {"provisioningState": state, "containers": [{"properties": {"instanceView": view}}]}});
        assert_eq!(
            arm([json_reply(200, body)]).0.container_state(&group()).await,
            Ok(Some(expected))
        );
    }
}

#[tokio::test]
async fn a_machine_gives_its_state_and_a_boot_log_without_signatures() {
    let extension = json!({"name": "script", "substatuses": [{"code": "ComponentStatus/StdErr", "message": "oops"}]});
    let (arm, script) = arm([
        json_reply(
            200,
            json!({"statuses": [{"code": "PowerState/running"}], "extensions": [extension]}),
        ),
        json_reply(
            200,
            json!({"serialConsoleLogBlobUri": "https://md-a.z1.blob.storage.azure.net/log?sig=x"}),
        ),
        reply(200, &[], "GET b?sig=abc: 403\n\0\0"),
    ]);
    let view = arm.instance_view(&group()).await.unwrap().unwrap();
    assert_eq!(
        (view.power_state(), view.extensions["script"][0].message.as_deref()),
        (Some("running"), Some("oops"))
    );
    assert_eq!(arm.serial_log(&group()).await.unwrap().unwrap(), "GET b?sig=REDACTED 403\n");
    assert_eq!(script.header(2, "authorization"), None);
}

#[test]
fn an_id_gives_the_version_of_its_innermost_kind() {
    let zone = group().resource("Microsoft.Network/privateDnsZones", "providers");
    assert_eq!(group().api(), Ok(Api::Resources));
    assert_eq!(zone.child("A", "api").api(), Ok(Api::PrivateDns));
    assert_eq!(
        zone.resource("Microsoft.Authorization/roleAssignments", "n").api(),
        Ok(Api::Authorization)
    );
    assert!(group().resource("Microsoft.Sql/servers", "n").api().is_err());
}

#[tokio::test]
async fn tags_are_deleted_with_their_values_before_any_is_added() {
    let has = |tags| json_reply(200, json!({"properties": {"tags": tags}}));
    let (arm, script) = arm([
        has(json!({"Old": "1", "team": "a", "theirs": "x"})),
        has(json!({})),
        has(json!({"team": "a", "theirs": "x"})),
        refusal(409, "Conflict"),
        has(json!({"TEAM": "b", "theirs": "x"})),
    ]);
    let wanted = BTreeMap::from([("team".to_owned(), "b".to_owned())]);
    for expected in [TagChange::Started(None), TagChange::Busy, TagChange::Done] {
        assert_eq!(arm.change_tags(&group(), &wanted, &["old", "team"]).await.unwrap(), expected);
    }
    let body = |call| serde_json::from_slice::<Value>(script.sent(call).body()).unwrap();
    assert_eq!(body(1), json!({"operation": "Delete", "properties": {"tags": {"Old": "1"}}}));
    assert_eq!(body(3), json!({"operation": "Merge", "properties": {"tags": {"team": "b"}}}));
}
