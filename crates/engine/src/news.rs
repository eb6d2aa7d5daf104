//! What a record has to tell the world. It is written with the change, and sent later.

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;
use time::serde::rfc3339;
use touchpaper_plan::{Script, Task};

use crate::operation::Kind;
use crate::record::{Record, State};
use crate::upkeep::Condition;

/// The most unsent events that a record keeps. Beyond that, the oldest is dropped.
const MAX_OUTBOX: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct News {
    pub number: u64,
    /// The end of the event's type.
    pub topic: String,
    #[serde(with = "rfc3339")]
    pub time: OffsetDateTime,
    pub data: serde_json::Value,
}

impl Record {
    pub(crate) fn announce(&mut self, topic: &str, now: OffsetDateTime) {
        self.add_news(topic, (None, None), None, now);
    }

    /// Tells of an operation that has just ended: the state that it left, and then what it was for.
    pub(crate) fn announce_end(&mut self, topic: &str, now: OffsetDateTime) {
        let failure =
            self.operation.failure.as_ref().map(|it| format!("{}: {}", it.code, it.message));
        let result = (Some(result_of(failure.as_deref())), failure.as_deref());
        let actor = self.actor.clone();
        self.add_news(topic, result, actor.as_deref(), now);
        let purpose = match self.operation.kind {
            Kind::Upgrade => "upgrade",
            Kind::Repair => "repair",
            Kind::Backup => "backup",
            Kind::Restore => "restore",
            Kind::Destroy if self.state() == State::Failed => "destroy_failed",
            _ => return,
        };
        self.add_news(purpose, result, actor.as_deref(), now);
    }

    /// Tells of a step of upkeep that has ended, unless it only looked.
    pub(crate) fn announce_upkeep(
        &mut self,
        task: &Task,
        failure: Option<&str>,
        now: OffsetDateTime,
    ) {
        let topic = match task {
            Task::Backup(_) => "backup",
            Task::Run(Script::Renew) => "certificates",
            Task::Resize { .. } => "repair",
            Task::Repair(_) if failure.is_some() => "repair",
            _ => return,
        };
        self.add_news(topic, (Some(result_of(failure)), failure), None, now);
    }

    /// Tells of a condition that is new.
    pub(crate) fn announce_condition(&mut self, condition: &Condition, now: OffsetDateTime) {
        let result = match condition.code.as_str() {
            "CertificateExpiring" => "expiring",
            "CertificateExpired" => "expired",
            _ => return,
        };
        self.add_news("certificates", (Some(result), Some(&condition.message)), None, now);
    }

    fn add_news(
        &mut self,
        topic: &str,
        (result, message): (Option<&str>, Option<&str>),
        actor: Option<&str>,
        now: OffsetDateTime,
    ) {
        let data = serde_json::json!({
            "name": self.desired.name,
            "uid": self.uid,
            "distribution": self.desired.distribution.name(),
            "version": self.version(),
            "state": self.state(),
            "health": self.upkeep.health,
            "operation": self.operation.kind,
            "result": result,
            "message": message,
            "actor": actor,
            "owner": self.owner,
            "pool": self.pool.as_ref().map(|it| &it.name),
            "expiresAt": self.expires_at.and_then(|at| at.format(&Rfc3339).ok()),
            "error": self.failure(),
        });
        let upkeep = &mut self.upkeep;
        upkeep.news_count += 1;
        let news = News { number: upkeep.news_count, topic: topic.to_owned(), time: now, data };
        upkeep.outbox.push_back(news);
        if upkeep.outbox.len() > MAX_OUTBOX {
            upkeep.outbox.pop_front();
        }
    }
}

fn result_of(failure: Option<&str>) -> &'static str {
    if failure.is_some() { "failed" } else { "succeeded" }
}
