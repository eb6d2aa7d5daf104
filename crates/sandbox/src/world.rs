//! Everything that is simulated, as one synchronous value that can be saved.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use crate::bulk::Bulk;
use crate::guests::{self, Guests};
use crate::random::Random;
use crate::signin::{self, Directory};
use crate::storage::{self, Storage};
use crate::table::Tables;
use crate::times::StageTimes;
use crate::wire::{Request, Response, Unreachable};
use crate::{arm, key_vault, registry};

/// The host names of one Azure cloud.
pub struct Hosts {
    pub login: &'static str,
    pub arm: &'static str,
    pub storage: &'static str,
    pub public_ip: &'static str,
    pub vault: &'static str,
}

/// One world answers under the names of every cloud.
pub const CLOUDS: [Hosts; 3] = [
    Hosts {
        login: "login.microsoftonline.com",
        arm: "management.azure.com",
        storage: "core.windows.net",
        public_ip: "cloudapp.azure.com",
        vault: "vault.azure.net",
    },
    Hosts {
        login: "login.microsoftonline.us",
        arm: "management.usgovcloudapi.net",
        storage: "core.usgovcloudapi.net",
        public_ip: "cloudapp.usgovcloudapi.net",
        vault: "vault.usgovcloudapi.net",
    },
    Hosts {
        login: "login.chinacloudapi.cn",
        arm: "management.chinacloudapi.cn",
        storage: "core.chinacloudapi.cn",
        public_ip: "cloudapp.chinacloudapi.cn",
        vault: "vault.azure.cn",
    },
];

impl Hosts {
    pub fn of_region(region: &str) -> &'static Self {
        let [public, government, china] = &CLOUDS;
        match region {
            _ if region.starts_with("usgov") || region.starts_with("usdod") => government,
            _ if region.starts_with("china") => china,
            _ => public,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct World {
    pub now: OffsetDateTime,
    pub random: Random,
    #[serde(skip)]
    pub times: StageTimes,
    #[serde(skip)]
    pub bulk: Bulk,
    #[serde(skip)]
    pub hosts_called: BTreeSet<String>,
    pub directory: Directory,
    pub cloud: arm::Cloud,
    pub guests: Guests,
    pub storage: Storage,
}

impl World {
    pub fn new(now: OffsetDateTime, seed: u64, times: StageTimes) -> Self {
        let mut random = Random::new(seed);
        let directory = Directory::new(&mut random, now);
        let subscription = directory.account.subscription_id.clone();
        let mut world = Self {
            now,
            random,
            times,
            bulk: Bulk::default(),
            hosts_called: BTreeSet::new(),
            directory,
            cloud: arm::Cloud::default(),
            guests: Guests::default(),
            storage: Storage::default(),
        };
        world.add_subscription(&subscription);
        world
    }

    pub(crate) fn tables(&mut self) -> Tables<'_> {
        let Self { bulk, directory, cloud, guests, storage, .. } = self;
        let parts =
            [bulk.tables(), directory.tables(), cloud.tables(), guests.tables(), storage.tables()];
        parts.into_iter().flatten().collect()
    }

    /// Answers at the present instant. Guests call this too, with their own tokens.
    pub fn handle(&mut self, request: &Request) -> Result<Response, Unreachable> {
        let host = request.uri().host().unwrap_or_default().to_ascii_lowercase();
        if !self.hosts_called.contains(&host) {
            self.hosts_called.insert(host.clone());
        }
        if let Some(stamp) = self.cloud.stamps.of_host(&host).cloned() {
            return stamp.handle(self, &host, request);
        }
        if self.guests.registry.is_mirror(&host) && request.uri().path().starts_with("/v2/") {
            return registry::handle(self, request);
        }
        let direct = matches!(host.as_str(), "127.0.0.1" | "localhost");
        if CLOUDS.iter().any(|cloud| cloud.login == host) || direct && signin::serves(request) {
            return Ok(signin::handle(self, request));
        }
        if CLOUDS.iter().any(|cloud| cloud.arm == host) || direct {
            return Ok(arm::handle(self, request));
        }
        if host == crate::prices::HOST {
            return Ok(crate::prices::handle(request));
        }
        if arm::providers::serves_serial_logs(&host) {
            return Ok(arm::providers::fetch_serial_log(self, request));
        }
        if self.guests.internet.serves(&host)
            && !storage::serves(self, &host)
            && !registry::serves(&host)
            && !key_vault::serves(&host)
        {
            return Ok(self.guests.internet.answer(&host, request, self.now));
        }
        if let Some((account, suffix)) = host.split_once(".blob.")
            && CLOUDS.iter().any(|cloud| cloud.storage == suffix)
        {
            return storage::handle(self, account, request);
        }
        if key_vault::serves(&host) {
            return key_vault::handle(self, &host, request);
        }
        registry::handle(self, request)
    }

    /// When something next happens by itself.
    pub fn next_event(&self) -> Option<OffsetDateTime> {
        let events = [arm::next_event(self), guests::next_event(self)];
        events.into_iter().flatten().filter(|event| *event > self.now).min()
    }

    /// Goes from event to event up to `time`, and tells whether there was any.
    pub fn catch_up(&mut self, time: OffsetDateTime) -> bool {
        let mut eventful = false;
        while let Some(event) = self.next_event().filter(|event| *event <= time) {
            self.now = event;
            self.settle();
            eventful = true;
        }
        self.now = self.now.max(time);
        eventful
    }

    /// Lets Azure and the guests react to the present state, and to each other.
    pub fn settle(&mut self) {
        arm::advance(self);
        guests::advance(self);
        while arm::advance(self) {
            guests::advance(self);
        }
    }
}
