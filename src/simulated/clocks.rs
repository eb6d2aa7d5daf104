//! Clocks that can skip a wait.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use time::{Duration, OffsetDateTime};
use touchpaper_azure::{Clock, SystemClock};

use crate::exit::{Exit, Result};

/// No advance gets this far, and every date stays within what certificates and records can hold.
const LONGEST_LEAD: Duration = Duration::days(1000 * 365);

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Real time plus all that has been skipped, which is saved so that time never runs backwards.
#[derive(Debug)]
pub struct FastClock {
    lead: Mutex<Duration>,
    /// The part of it that this process has skipped because someone asked for time to pass.
    advanced: Mutex<Duration>,
    file: File,
}

impl FastClock {
    pub fn open(folder: &Path) -> Result<Self> {
        crate::home::create_private_folder(folder)?;
        let path = folder.join("clock");
        let open = || {
            let mut file =
                File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).map(|_| (file, bytes))
        };
        let (file, bytes) = open().map_err(Exit::unusable(&path))?;
        let text = String::from_utf8_lossy(&bytes);
        let milliseconds = if text.is_empty() { Some(0) } else { text.trim().parse().ok() };
        let lead = milliseconds.map(Duration::milliseconds).filter(|it| it.abs() < LONGEST_LEAD);
        let lead = lead.ok_or_else(|| {
            let message = format!("The sandbox's clock, {}, is damaged.", path.display());
            let advice = "Delete that file. Time then goes on from the last change in the sandbox.";
            Exit::failed("StateDamaged", message, advice)
        })?;
        Ok(Self { lead: Mutex::new(lead), advanced: Mutex::default(), file })
    }

    pub fn skip_to(&self, time: OffsetDateTime) -> std::io::Result<()> {
        let mut lead = locked(&self.lead);
        let wanted = (time - SystemClock.now()).max(*lead);
        // One small write of a fixed width, which a kill cannot tear.
        let line = format!("{:20}\n", wanted.whole_milliseconds() + 1);
        (&self.file).rewind()?;
        (&self.file).write_all(line.as_bytes())?;
        *lead = wanted;
        Ok(())
    }

    pub fn count_as_advanced(&self, span: Duration) {
        *locked(&self.advanced) += span.max(Duration::ZERO);
    }
}

impl Clock for FastClock {
    fn user_time(&self) -> OffsetDateTime {
        SystemClock.now() + *locked(&self.advanced)
    }

    fn now(&self) -> OffsetDateTime {
        SystemClock.now() + *locked(&self.lead)
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        SystemClock.fill_random(bytes);
    }
}

/// Stands still until it is moved, and draws from a seed, so that a run can be repeated.
#[derive(Debug)]
pub struct SteppedClock {
    now: Mutex<OffsetDateTime>,
    random: Mutex<StdRng>,
}

impl SteppedClock {
    pub fn new(start: OffsetDateTime, seed: u64) -> Self {
        Self { now: Mutex::new(start), random: Mutex::new(StdRng::seed_from_u64(seed)) }
    }

    pub fn skip_to(&self, time: OffsetDateTime) {
        let mut now = locked(&self.now);
        *now = time.max(*now);
    }
}

impl Clock for SteppedClock {
    fn now(&self) -> OffsetDateTime {
        *locked(&self.now)
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        locked(&self.random).fill_bytes(bytes);
    }
}
