//! The simulated hosts' certificates, which are valid wherever the clock has got to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use time::macros::datetime;

use crate::guests::pki::{Pair, Profile, Purpose};
use crate::world::{CLOUDS, World};
use crate::{registry, storage};

const FROM: OffsetDateTime = datetime!(1975-01-01 0:00 UTC);
const UNTIL: OffsetDateTime = datetime!(4096-01-01 0:00 UTC);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Certificates {
    authority: Option<Pair>,
    #[serde(skip)]
    issued: BTreeMap<String, Pair>,
}

impl Certificates {
    pub fn is_empty(&self) -> bool {
        self.authority.is_none()
    }

    pub fn authority(&mut self) -> &Pair {
        self.authority.get_or_insert_with(|| {
            let name = "Touchpaper sandbox";
            let profile = Profile { name, purpose: Purpose::Signer, from: FROM, until: UNTIL };
            profile.issue(None).expect("a fixed profile is valid")
        })
    }

    pub fn for_names(&mut self, names: &[&str]) -> Result<Pair, rcgen::Error> {
        let key = names.join(" ");
        if let Some(pair) = self.issued.get(&key) {
            return Ok(pair.clone());
        }
        let purpose = Purpose::Server { names: names.iter().map(|&name| name.into()).collect() };
        let profile = Profile { name: "Simulated host", purpose, from: FROM, until: UNTIL };
        let pair = profile.issue(Some(self.authority()))?;
        self.issued.insert(key, pair.clone());
        Ok(pair)
    }
}

/// Whether a name belongs to a simulated service, at present.
pub(super) fn is_service(world: &World, host: &str) -> bool {
    if let Some(stamp) = world.cloud.stamps.of_host(host) {
        return stamp.serves(world, host);
    }
    CLOUDS.iter().any(|cloud| host == cloud.login || host == cloud.arm)
        || storage::serves(world, host)
        || registry::serves(host)
        || world.guests.registry.is_mirror(host)
        || host == crate::prices::HOST
        || world.guests.internet.serves(host)
        || crate::key_vault::serves(host)
        || crate::arm::providers::serves_serial_logs(host)
}
