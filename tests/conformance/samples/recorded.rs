//! The ARM client reads replies that real Azure gave. A recording without a case here fails.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use bytes::Bytes;
use http::Response;
use serde_json::{Value, json};
use touchpaper_azure::{
    Api, Arm, Cloud, Deletion, DeploymentState, Error, Operation, Precondition, Progress, Reaction,
    RecordData, ResourceId,
};

use super::shared;
use crate::replay::{Replay, credential};
use crate::support::files_under;

#[tokio::test]
async fn the_arm_client_reads_every_recorded_exchange() {
    let mut files = files_under(&shared("data/arm-recorded"));
    files.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    assert!(files.len() >= 40);
    for path in files {
        let name = path.file_name().unwrap().to_str().unwrap();
        println!("{name}");
        let case = Case::new(serde_json::from_slice(&fs::read(&path).unwrap()).unwrap());
        match name[..2].parse().unwrap() {
            number @ 1..=6 => groups(number, &case).await,
            number @ (7..=16 | 24) => deployments(number, &case).await,
            number @ 17..=21 => failed_deployments(number, &case).await,
            number @ (22 | 23 | 25..=31) => refusals(number, &case).await,
            number @ 32..=36 => listings(number, &case).await,
            number @ 37..=40 => dns(number, &case).await,
            _ => panic!("{name} has no case"),
        }
    }
}

struct Case {
    recording: Value,
    /// Gives the recorded reply to whatever is asked.
    arm: Arm,
    id: ResourceId,
}

impl Case {
    fn new(recording: Value) -> Self {
        Self { arm: answering([reply(&recording)]), recording, id: ResourceId::group("s", "g") }
    }

    fn header(&self, name: &str) -> String {
        self.recording["headers"][name].as_str().unwrap().to_owned()
    }

    async fn poll(&self, kind: fn(String) -> Operation) -> Progress {
        let unrecorded = "https://management.azure.com/operation";
        let url = self.recording["url"].as_str().unwrap_or(unrecorded);
        self.arm.poll(&kind(url.to_owned())).await.unwrap()
    }

    async fn state(&self) -> DeploymentState {
        self.arm.deployment(&self.id, "d").await.unwrap().unwrap()
    }

    async fn begin(&self) -> Result<(), Error> {
        self.arm.begin_deployment(&self.id, "d", &json!({}), &json!({})).await
    }
}

fn answering(replies: impl IntoIterator<Item = Response<Bytes>>) -> Arm {
    Arm::new(&Cloud::PUBLIC, credential("token"), &Replay::seams(replies))
}

fn reply(recording: &Value) -> Response<Bytes> {
    let status = recording["status"].as_u64().map_or(200, |status| status.try_into().unwrap());
    let mut reply = Response::builder().status::<u16>(status);
    for (name, values) in recording["headers"].as_object().into_iter().flatten() {
        for value in values.as_array().map_or(std::slice::from_ref(values), Vec::as_slice) {
            reply = reply.header(name, value.as_str().unwrap());
        }
    }
    let body = Some(&recording["body"]).filter(|body| !body.is_null());
    reply.body(body.map(Value::to_string).unwrap_or_default().into()).unwrap()
}

fn codes(error: &Error) -> Vec<&str> {
    error.causes.iter().map(|cause| cause.code.as_str()).collect()
}

async fn groups(number: u8, case: &Case) {
    let Case { arm, id, .. } = case;
    match number {
        1 => {
            let group = arm.create_group(id, "eastus2", &BTreeMap::new()).await.unwrap();
            assert_eq!((group.id.name(), &*group.region), ("rg-azdtest-d65c7c0", "eastus2"));
            assert_eq!(
                (&*group.tags["DeleteAfter"], group.deleting),
                ("2026-04-09T20:15:29Z", false)
            );
        }
        2 => {
            let expected = Deletion::Started(Some(Operation::Location(case.header("location"))));
            assert_eq!(arm.begin_delete_group(id).await, Ok(expected));
        }
        3 => assert!(arm.group(id).await.unwrap().unwrap().deleting),
        4 => assert_eq!(
            case.poll(Operation::Location).await,
            Progress::Running { retry_after: None }
        ),
        5 => assert_eq!(case.poll(Operation::Location).await, Progress::Succeeded(Value::Null)),
        _ => assert_eq!(arm.group(id).await, Ok(None)),
    }
}

async fn deployments(number: u8, case: &Case) {
    let Case { arm, id, recording } = case;
    match number {
        7 => {
            let reply = arm.post(id, Api::Resources, None).await.unwrap();
            assert_eq!((&reply.body, reply.operation), (&recording["body"], None));
        }
        8 | 9 => {
            assert_eq!(case.begin().await, Ok(()));
            assert_eq!(Case::new(recording.clone()).state().await, DeploymentState::Running);
        }
        10 => assert_eq!(case.begin().await, Ok(())),
        11 => assert_eq!(case.state().await, DeploymentState::Running),
        12 => {
            assert_eq!(case.poll(Operation::Status).await, Progress::Running { retry_after: None })
        }
        13 => {
            let DeploymentState::Succeeded { outputs } = case.state().await else { panic!() };
            assert_eq!(outputs.text("AZURE_STORAGE_ACCOUNT_NAME"), Some("stpjeoa2h4bzroq"));
            assert_eq!(outputs.get("ARRAY_INT"), Some(&json!([1, 2, 3])));
            assert_eq!(outputs.get("nullableParamOutput"), None);
        }
        14 => assert_eq!(arm.cancel_deployment(id, "d").await, Ok(())),
        15 => assert_eq!(case.state().await, DeploymentState::Canceled),
        16 => assert_eq!(arm.failed_operations(id, "d").await, Ok(Vec::new())),
        _ => assert_eq!(
            case.poll(Operation::Location).await,
            Progress::Succeeded(recording["body"].clone())
        ),
    }
}

async fn failed_deployments(number: u8, case: &Case) {
    let Case { arm, id, recording } = case;
    let failure = |state| match state {
        DeploymentState::Failed(error) => error,
        other => panic!("{other:?}"),
    };
    let (error, expected): (_, &[_]) = match number {
        17 => (failure(case.state().await), &["AccountNameInvalid"]),
        18 => {
            let operation = arm.failed_operations(id, "d").await.unwrap().remove(0);
            assert_eq!(
                operation.resource.unwrap().kind().unwrap(),
                "Microsoft.Storage/storageAccounts"
            );
            (operation.error, &["AccountNameInvalid"])
        }
        19 => (failure(arm.deployments(id).await.unwrap().remove(0).state), &["AllocationFailed"]),
        20 => {
            let Progress::Failed(error) = case.poll(Operation::Status).await else { panic!() };
            (error, &["ResourceDeploymentFailure", "ResourceNameInvalid"])
        }
        _ => (Error::from_json(&recording["body"]), &["OSProvisioningTimedOut"]),
    };
    assert_eq!((&*codes(&error), error.reaction()), (expected, Reaction::Fail));
}

async fn refusals(number: u8, case: &Case) {
    let error = case.begin().await.unwrap_err();
    let retry = |seconds| Reaction::Retry { after: Some(Duration::from_secs(seconds)) };
    let expected = match number {
        22 => ("QuotaExceeded", Reaction::Fail),
        23 => ("LocationNotAvailableForResourceGroup", Reaction::Fail),
        25 => ("SubscriptionRequestsThrottled", retry(5)),
        26 => ("TooManyRequests", retry(1200)),
        27 => ("PropertyChangeNotAllowed", Reaction::Fail),
        28 => ("PrincipalNotFound", Reaction::AwaitGrant),
        29 => ("AuthorizationFailed", Reaction::AwaitGrant),
        30 => ("MissingSubscriptionRegistration", Reaction::Register),
        _ => ("ResourceNotFound", Reaction::Fail),
    };
    assert_eq!((error.code(), error.reaction()), expected);
    assert_eq!(error.is_absent(), number == 31);
}

async fn listings(number: u8, case: &Case) {
    let Case { arm, id, recording } = case;
    let usage = async |namespace, name| {
        let usages = arm.usages("s", namespace, "eastus").await.unwrap();
        usages.iter().find(|usage| usage.name == name).map(|usage| (usage.used, usage.limit))
    };
    match number {
        32 => {
            let offers = arm.offers("s", "eastus").await.unwrap();
            let sizes = offers.sizes;
            assert_eq!(
                (offers.fault_domains, sizes[0].ultra_zones.join(",")),
                (Some(3), "1,2,3".into())
            );
            let usable =
                sizes.iter().map(|it| (&*it.name, it.zones.join(","), it.restriction.is_none()));
            let expected = [
                ("Standard_D4s_v3", "1,2,3".into(), true),
                ("Standard_NV6", String::new(), true),
                ("Standard_L8s_v2", "1,3".into(), true),
                ("Standard_E2_v4", String::new(), false),
            ];
            assert_eq!(usable.collect::<Vec<_>>(), expected);
            assert_eq!((sizes[0].cores(), sizes[0].supports("PremiumIO")), (Some(4), true));
        }
        33 => assert_eq!(usage("Microsoft.Compute", "standardDSv3Family").await, Some((0, 100))),
        34 => assert_eq!(usage("Microsoft.Network", "PublicIPAddresses").await, Some((2, 1000))),
        35 => assert_eq!(arm.subnet(id).await.unwrap().unwrap().prefixes, ["10.0.1.0/24"]),
        _ => {
            let next = json!({"body": {"value": ["on the next page"]}});
            let found =
                answering([reply(recording), reply(&next)]).list(id, Api::Resources, None).await;
            assert_eq!(found, Ok(vec![json!("on the next page")]));
        }
    }
}

async fn dns(number: u8, case: &Case) {
    let Case { arm, id, .. } = case;
    let a = |addresses: &[&str]| RecordData::A(addresses.iter().map(ToString::to_string).collect());
    let put = async || {
        let set = arm.put_record_set(id, &a(&[]), 1, &BTreeMap::new(), Precondition::Absent).await;
        set.unwrap().map(|set| (set.etag.0, set.ttl_seconds, set.data.unwrap()))
    };
    match number {
        37 => assert_eq!(
            put().await,
            Some((case.header("etag"), 7200, a(&["23.96.104.40", "24.97.105.41"])))
        ),
        38 => assert_eq!(put().await, Some((case.header("etag"), 3600, a(&["10.0.0.1"])))),
        39 => assert_eq!(put().await, None),
        _ => {
            let reply = arm
                .put(id, Api::Resources, &json!({}), Precondition::Absent)
                .await
                .unwrap()
                .unwrap();
            assert_eq!(
                reply.operation,
                Some(Operation::Status(case.header("azure-asyncoperation")))
            );
        }
    }
}
