//! Sends what the user asks for, by HTTP or by the queue, until it has taken effect.

use std::time::Duration;

use http::{Method, Request, StatusCode};
use serde_json::{Value, json};
use touchpaper_cluster::openshift::secret::BUNDLE_PREFIX;
use touchpaper_engine::{SUBMITTED, State};
use touchpaper_operations::API_PREFIX;
use touchpaper_plan::JUMPBOX_USER;

use crate::capacity::Capacity;
use crate::changes::Change;
use crate::file::Bundle;
use crate::ledger::Ledger;
use crate::run::{PATIENCE, Run};
use crate::scheduler::REQUESTS;
use crate::story::Operation;

const MOST_TRIES: usize = 50;
const LARGEST_MESSAGE: usize = 256 << 10;

impl Run {
    pub async fn ask(&mut self, operation: Operation) {
        let before = self.state().ledgers[self.at].counts;
        let expiry = self.record().and_then(|record| record.expires_at);
        let failed_step = self.record().and_then(|it| it.unfinished()?.failure.clone()?.step);
        let is_installed = self.record().is_some_and(|it| it.applied.is_installed());
        let applies = matches!(operation, Operation::Apply(_));
        if applies && !is_installed && failed_step.as_deref() == Some("members") {
            self.cluster_mut().fresh_starts += 1;
            self.cluster_mut().capacity = Capacity::default();
        }
        let took_effect = |ledger: &Ledger| {
            let (now, has_failed) = (ledger.counts, ledger.state() == State::Failed);
            let has_failed_again = now.failures > before.failures;
            match (operation, &ledger.record) {
                (Operation::Install, _) => now.lives > before.lives,
                (_, None) => true,
                (Operation::Extend, Some(record)) => record.expires_at > expiry,
                (Operation::Retry | Operation::ApplyAgain, Some(record)) => {
                    record.suspended.is_none() && (!has_failed || has_failed_again)
                }
                (Operation::Destroy, Some(record)) => {
                    record.is_destroy_requested() && (!has_failed || has_failed_again)
                }
                (Operation::Apply(_) | Operation::Scale, _) => now.files > before.files,
                _ => now.operations > before.operations,
            }
        };
        let mut refusal = Value::Null;
        for _ in 0..MOST_TRIES {
            let request = self.request(operation).await;
            self.report.requests += 1;
            refusal = self.send(&request).await.unwrap_or_default();
            if took_effect(&self.state().ledgers[self.at]) {
                return;
            }
            if refusal["error"]["code"] == "OperationRunning" {
                self.report.conflicts += 1;
                self.run_until_settled().await;
                continue;
            }
            // Only a day's outage makes a story's bundle too old.
            if self.story.may_fail && refusal["error"]["details"][0]["target"] == "BundleTooOld" {
                self.run_until_settled().await;
                self.report.abandoned += 1;
                (self.cluster_mut().is_abandoned, self.cluster_mut().awaited) = (true, None);
                return;
            }
            let is_refused = matches!(operation, Operation::Apply(_)) && !refusal.is_null();
            assert!(!is_refused, "any file may be applied to a cluster at rest: {refusal}");
            self.run_to(self.now() + Duration::from_secs(30)).await;
            if took_effect(&self.state().ledgers[self.at]) {
                return;
            }
        }
        panic!("everything settles: {operation:?} is never taken up: {refusal}");
    }

    pub async fn queue_at_once(&mut self, operations: &[Operation]) {
        for operation in operations {
            let request = self.request(*operation).await;
            self.bus.send(REQUESTS, &request.to_string(), None).await.unwrap();
        }
        let host = self.scheduler.memory.host.clone();
        self.run_until(|_| host.messages().iter().all(|it| it.queue != REQUESTS)).await;
        self.run_until_the_inbox_is_empty().await;
    }

    /// The user's file, with the bundle that the cluster was installed from.
    pub async fn installed_file(&self) -> Value {
        let mut bundle = None;
        if self.file().subject.has_bundle() {
            let record = self.record().unwrap();
            let secrets = self.observer.engine.open(&record, &[SUBMITTED]).await.unwrap();
            let files = secrets.under(BUNDLE_PREFIX).map(|(path, text)| (path.into(), text.into()));
            bundle = Some(Bundle::from_iter(files));
        }
        self.file().read(bundle).to_json()
    }

    /// As a message. An HTTP call is made from the same fields.
    async fn request(&self, operation: Operation) -> Value {
        let file = self.file();
        let mut request = match operation {
            Operation::Install => {
                let bundle = file.subject.has_bundle().then(|| file.render(&self.sandbox()));
                json!({"action": "install", "cluster": file.read(bundle).to_json()})
            }
            Operation::Apply(Change::Version) => {
                json!({"action": "upgrade", "cluster": self.installed_file().await})
            }
            Operation::Apply(_) | Operation::ApplyAgain => {
                json!({"action": "apply", "cluster": self.installed_file().await})
            }
            Operation::Extend => json!({"action": "extend", "duration": "1h"}),
            Operation::Scale => {
                json!({"action": "scale", "pool": file.pool(), "count": file.count()})
            }
            Operation::RepairWorker => json!({"action": "repair", "node": self.node(&file.pool())}),
            Operation::RepairMember => {
                let members = format!("control-plane-{:.6}", self.record().unwrap().uid);
                json!({"action": "repair", "node": self.node(&members)})
            }
            // The jumpbox has a credential from the start, whether or not there is one.
            Operation::Revoke => json!({"action": "revoke", "user": JUMPBOX_USER}),
            _ => json!({"action": format!("{operation:?}").to_lowercase()}),
        };
        request["name"] = file.name.into();
        request
    }

    /// The first whose name starts so.
    pub fn node(&self, start: &str) -> String {
        self.sandbox().kubernetes_nodes().into_keys().find(|it| it.starts_with(start)).unwrap()
    }

    /// Returns once the app has dealt with the request, or has died of it. Gives the body of a
    /// refusal over HTTP.
    async fn send(&mut self, request: &Value) -> Option<Value> {
        let (host, message) = (self.scheduler.memory.host.clone(), request.to_string());
        if self.story.by_queue && message.len() < LARGEST_MESSAGE {
            self.bus.send(REQUESTS, &message, None).await.unwrap();
            let sent = host.messages().last().unwrap().sequence;
            let waits =
                || host.messages().iter().any(|it| it.sequence == sent && it.queue == REQUESTS);
            self.run_until(|_| !waits()).await;
            self.run_until_the_inbox_is_empty().await;
            return None;
        }
        let mut fields = request.as_object().unwrap().clone();
        fields.remove("name");
        let (method, route) = match fields.remove("action").unwrap().as_str().unwrap() {
            "install" => (Method::PUT, String::new()),
            "destroy" => (Method::DELETE, String::new()),
            action => (Method::POST, format!("/{action}")),
        };
        let body = fields.remove("cluster").unwrap_or(fields.into());
        let call = Request::builder()
            .method(method)
            .uri(format!("{API_PREFIX}/clusters/{}{route}", self.file().name))
            .header("x-functions-key", host.function_key());
        let (worker, reply) = self.scheduler.call_api(call.body(body.to_string().into()).unwrap());
        self.run_until(|it| !it.is_running(worker)).await;
        let reply = reply.get().filter(|it| it.status().is_client_error())?;
        let refusal: Value = serde_json::from_slice(reply.body()).unwrap();
        if refusal["error"]["code"] == "OperationRunning" {
            assert_eq!(reply.status(), StatusCode::CONFLICT, "{refusal}");
        }
        Some(refusal)
    }

    async fn run_until_the_inbox_is_empty(&mut self) {
        let start = self.now();
        while self.observer.engine.inbox().await.unwrap().open().next().is_some() {
            let calm_at = self.state().calm_at.max(start);
            assert!(self.now() < calm_at + PATIENCE, "everything settles: the inbox");
            self.run_to(self.now() + Duration::from_secs(10)).await;
        }
    }
}
