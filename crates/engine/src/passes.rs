//! A pass lets its holder see the fleet page until a time, and do nothing else.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use time::OffsetDateTime;

use crate::engine::Engine;
use crate::outcome::Error;
use crate::record::later;

/// No blob has this name, so no sealed secret can pass for a pass.
const PURPOSE: &str = "/page";

impl Engine {
    /// The pass, and when it ends. It is stored nowhere: the sealing key proves it.
    pub fn issue_pass(&self, life: Duration) -> Result<(String, OffsetDateTime), Error> {
        self.check_key()?;
        let end = later(self.clock.user_time(), life).truncate_to_second();
        let sealed =
            self.keys.seal(PURPOSE, self.random(), end.unix_timestamp().to_be_bytes().into());
        let sealed = sealed.ok_or(Error::Busy("The pass could not be sealed."))?;
        Ok((BASE64_URL_SAFE_NO_PAD.encode(sealed), end))
    }

    /// How long the pass has left, which is nothing once it has ended. `None` if it is not one of ours.
    pub fn pass_life(&self, pass: &str) -> Option<Duration> {
        let plain = self.keys.open(PURPOSE, &BASE64_URL_SAFE_NO_PAD.decode(pass).ok()?)?;
        let left =
            i64::from_be_bytes(plain.try_into().ok()?) - self.clock.user_time().unix_timestamp();
        Some(Duration::from_secs(left.max(0) as u64))
    }
}
