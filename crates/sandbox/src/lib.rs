//! Simulated Azure and its machines: a strict stand-in that refuses what Azure refuses.

pub mod arm;
mod assertion;
pub mod bulk;
mod description;
mod existing;
pub mod guests;
mod internet;
mod key_vault;
mod listen;
mod prices;
pub mod random;
mod registry;
pub mod signin;
mod stamp;
mod state;
pub mod storage;
mod table;
mod times;
pub mod wire;
pub mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;
use time::OffsetDateTime;

pub use crate::existing::Existing;
pub use crate::guests::{DcosMachine, NodeCount};
pub use crate::signin::{Account, Login};
pub use crate::stamp::Stamp;
pub use crate::state::Error;
use crate::state::State;
pub use crate::times::StageTimes;
pub use crate::wire::Unreachable;
use crate::wire::{Request, Response};
use crate::world::World;

pub type Clock = Arc<dyn Fn() -> OffsetDateTime + Send + Sync>;

pub struct Options {
    /// The directory to keep the world in. Without one, it lives in memory.
    pub state: Option<PathBuf>,
    pub seed: Option<u64>,
    pub clock: Clock,
    pub times: StageTimes,
}

/// One world, which catches up with the clock before it answers anything.
#[derive(Clone)]
pub struct Sandbox {
    shared: Arc<Mutex<Shared>>,
    clock: Clock,
}

struct Shared {
    world: World,
    state: Option<State>,
    unsaved: bool,
}

impl Shared {
    fn save(&mut self) -> Result<(), Error> {
        if let Some(state) = self.state.as_mut().filter(|_| self.unsaved) {
            state.save(&mut self.world)?;
        }
        self.unsaved = false;
        Ok(())
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Sandbox").finish_non_exhaustive()
    }
}

impl Sandbox {
    pub fn open(options: Options) -> Result<Self, Error> {
        let Options { state, seed, clock, times } = options;
        let new = || World::new(clock(), seed.unwrap_or_else(rand::random), times.clone());
        let (state, world) = match state {
            Some(folder) => State::open(&folder, new).map(|(state, world)| (Some(state), world))?,
            None => (None, new()),
        };
        let shared = Shared { world: World { times, ..world }, state, unsaved: false };
        Ok(Self { shared: Arc::new(Mutex::new(shared)), clock })
    }

    /// Answers for any simulated host, to a caller on the internet.
    pub fn handle(&self, request: Request) -> Result<Response, Unreachable> {
        // The registry makes a release when it is first asked for.
        let publishes = request.uri().host().is_some_and(registry::serves);
        let writes = publishes || !request.method().is_safe() && !signin::serves(&request);
        let (response, saved) = self.enter(writes, |world| world.handle(&request));
        // A write that is not on disk must not be acknowledged.
        let Err(error) = saved else { return response };
        // No reply of Azure's: a closed connection would have the network blamed.
        let error = serde_json::json!({"code": "LocalDiskUnusable", "message": format!("Touchpaper {error}.")});
        Ok(wire::json(503, &serde_json::json!({"error": error})))
    }

    /// Every host that anyone has called since the sandbox was opened, its guests included.
    pub fn hosts_called(&self) -> BTreeSet<String> {
        self.read(|world| world.hosts_called.clone())
    }

    pub fn account(&self) -> Account {
        self.read(|world| world.directory.account.clone())
    }

    /// The same principal for the same name. It starts with no rights.
    pub fn cluster_login(&self, name: &str) -> Login {
        self.change(|world| {
            let directory = &mut world.directory;
            let known = directory.cluster_logins.entry(name.to_owned());
            let login = known.or_insert_with(|| Login::new(&mut world.random)).clone();
            directory.register(&directory.account.tenant_id.clone(), &login, world.now);
            login
        })
    }

    /// Creates what a user's file says already exists, unless it does.
    pub fn provide(&self, existing: Existing) {
        if let Err(fault) = self.change(|world| world.provide(existing)) {
            tracing::warn!(
                "the sandbox cannot create what the file says exists: {}",
                fault.message
            );
        }
    }

    /// Every group, resource, record set and role assignment, by lower-case id.
    pub fn inventory(&self) -> BTreeMap<String, Value> {
        self.read(|world| {
            let entry = |resource: &arm::Resource| {
                (arm::id::key(&resource.id), without_etags(world.view(resource)))
            };
            world.cloud.all().map(entry).collect()
        })
    }

    /// Looks at the world as it is now.
    pub fn read<T>(&self, look: impl FnOnce(&World) -> T) -> T {
        logged(self.enter(false, |world| look(world)))
    }

    /// Changes the world, lets it react, and saves it.
    pub fn change<T>(&self, act: impl FnOnce(&mut World) -> T) -> T {
        logged(self.enter(true, act))
    }

    fn enter<T>(&self, writes: bool, act: impl FnOnce(&mut World) -> T) -> (T, Result<(), Error>) {
        let mut shared = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        let eventful = shared.world.catch_up((self.clock)());
        let result = act(&mut shared.world);
        if writes {
            shared.world.settle();
        }
        shared.unsaved |= eventful || writes;
        (result, shared.save())
    }
}

/// A change that was undone leaves another ETag, and nothing else.
fn without_etags(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_etags).collect(),
        Value::Object(object) => {
            let kept = object.into_iter().filter(|(key, _)| key != "etag");
            kept.map(|(key, value)| (key, without_etags(value))).collect()
        }
        other => other,
    }
}

/// The change stays unsaved, so the next request tries again and reports the failure to its caller.
fn logged<T>((result, saved): (T, Result<(), Error>)) -> T {
    if let Err(error) = saved {
        tracing::error!("{error}");
    }
    result
}
