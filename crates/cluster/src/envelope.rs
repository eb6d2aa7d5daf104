//! The part of a cluster file that every distribution shares.

use std::collections::BTreeMap;

use crate::input::Field;
use crate::values::tags::{self, Tags};
use crate::values::{duration, instant, names};
use crate::{Cloud, Cluster, Distribution, Schedule, Wait, limits};

pub const API_VERSION: &str = "touchpaper/v1";

/// In the order in which a converted file has them.
pub const KEYS: [&str; 11] = [
    "apiVersion",
    "distribution",
    "name",
    "subscription",
    "region",
    "ttl",
    "expires",
    "protect",
    "schedule",
    "tags",
    "timeouts",
];

/// `name` and `region` are left to the distribution, whose own document may hold them.
pub struct Envelope {
    pub subscription: Option<String>,
    pub tags: Tags,
    ttl_seconds: Option<u64>,
    expires_at: Option<i64>,
    protect: bool,
    schedule: Option<Schedule>,
    timeout_seconds: BTreeMap<Wait, u64>,
}

impl Envelope {
    pub fn read(file: &Field) -> Self {
        let advice = format!("Start the file with `apiVersion: {API_VERSION}`.");
        file.get("apiVersion").required(&advice).choice(&[API_VERSION]);
        let mut tags = Tags::new();
        tags::read(&file.get("tags"), &mut tags, |_, _| Ok(()));
        let seconds = |field: Field, range| {
            field.parse(|text| duration::within(text, &range)).map(|time| time.as_secs())
        };
        let timeouts = file.get("timeouts");
        let timeout =
            |wait: Wait| Some((wait, seconds(timeouts.get(wait.name()), limits::TIMEOUT)?));
        // An unset variable leaves such a key, and taking it for none would cost money or data.
        for field in ["ttl", "expires", "protect", "schedule"].map(|key| file.get(key)) {
            if field.is_in_file() && !field.is_set() {
                field.problem("is empty", "Give it a value, or remove the key.");
            }
        }
        let protect = file.get("protect").is_on();
        let [has_ttl, expires] = ["ttl", "expires"].map(|key| file.get(key).is_set());
        if protect && (has_ttl || expires) {
            let key = if has_ttl { "a `ttl`" } else { "`expires`" };
            let message = format!("cannot be combined with {key}, which destroys the cluster");
            file.get("protect").problem(message, "Remove one of them.");
        } else if has_ttl && expires {
            let advice = "Remove one of them, as `--set ttl=` does.";
            file.get("expires").problem("cannot be combined with a `ttl`", advice);
        }
        Self {
            subscription: file.get("subscription").spelt(names::guid),
            tags,
            ttl_seconds: seconds(file.get("ttl"), limits::TTL),
            expires_at: file.get("expires").parse(instant::parse_instant),
            protect,
            schedule: Schedule::read(&file.get("schedule")),
            timeout_seconds: Wait::ALL.into_iter().filter_map(timeout).collect(),
        }
    }

    pub fn into_cluster(
        self,
        name: String,
        cloud: Cloud,
        region: String,
        distribution: Distribution,
    ) -> Cluster {
        let Self {
            subscription,
            tags,
            ttl_seconds,
            expires_at,
            protect,
            schedule,
            timeout_seconds,
        } = self;
        Cluster {
            name,
            subscription,
            cloud: cloud.name,
            arm_endpoint: cloud.is_stamp().then(|| cloud.to_string()),
            region,
            ttl_seconds,
            expires_at,
            protect,
            schedule,
            tags,
            timeout_seconds,
            distribution,
            secret_versions: BTreeMap::new(),
        }
    }
}
