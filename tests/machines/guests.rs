//! Keeps a guest for each machine, and the scripts that its agent has been given.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use time::OffsetDateTime;
use touchpaper_sandbox::arm::Resource;
use touchpaper_sandbox::guests::{Ending, RealMachines};

use crate::machine::Machine;
use crate::qemu::{Clock, Qemu};
use crate::{network, say};

pub struct Guests {
    folder: PathBuf,
    clock: Mutex<Clock>,
    /// The root certificate that a stamp gives each machine's agent.
    pub stamp_authority: OnceLock<String>,
    /// By the machine's serial. Nobody may call the sandbox while holding this lock.
    all: Mutex<BTreeMap<u64, Guest>>,
}

pub struct Guest {
    pub machine: Machine,
    pub folder: PathBuf,
    pub reported_ready: bool,
    pub jobs: BTreeMap<String, Job>,
    qemu: Option<Qemu>,
}

pub enum Job {
    Queued(Vec<u8>),
    Started,
    Ended(Ending),
}

impl Guests {
    pub fn new(folder: PathBuf, clock: Clock) -> Self {
        Self {
            folder,
            clock: clock.into(),
            stamp_authority: OnceLock::new(),
            all: Mutex::default(),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, BTreeMap<u64, Guest>> {
        self.all.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Acts on the first guest that fits, if there is one.
    pub fn with<T>(
        &self,
        fits: impl Fn(&Machine) -> bool,
        act: impl FnOnce(&mut Guest) -> T,
    ) -> Option<T> {
        self.lock().values_mut().find(|guest| fits(&guest.machine)).map(act)
    }

    /// Starts, stops, reimages and deletes guests until they are as ARM has their machines.
    pub fn follow(&self, machines: Vec<Machine>) {
        let mut all = self.lock();
        all.retain(|serial, _| machines.iter().any(|machine| machine.serial == *serial));
        let mut clock = self.clock.lock().unwrap();
        // The product expects a started cluster's clock to be past the time of the start.
        if !all.values().any(Guest::is_running) {
            clock.catch_up();
        }
        for machine in machines {
            let folder = self.folder.join(format!("{}-{}", machine.computer_name, machine.serial));
            let guest = all.entry(machine.serial).or_insert_with(|| Guest::new(&machine, &folder));
            if guest.machine.disk != machine.disk {
                *guest = Guest::new(&machine, &folder);
            }
            guest.machine = machine;
            if guest.qemu.as_mut().is_some_and(Qemu::is_over) {
                guest.cut_power();
            }
            match (&mut guest.qemu, guest.machine.is_on) {
                (Some(qemu), false) => qemu.shut_down(*clock),
                (None, true) => {
                    say(&format!("{} is switched on", guest.machine.computer_name));
                    network::plug_in(&guest.machine);
                    guest.qemu = Some(Qemu::start(&guest.machine, &folder, *clock));
                }
                _ => {}
            }
        }
    }

    /// For guests that start from now on.
    pub fn catch_up(&self) {
        self.clock.lock().unwrap().catch_up();
    }

    /// Of a guest that has caught up with the machine's present disk.
    fn of<T>(&self, machine: &Resource, act: impl FnOnce(&mut Guest) -> T) -> Option<T> {
        self.with(|it| it.serial == machine.serial && machine.notes["disk"] == it.disk, act)
    }
}

impl Guest {
    fn new(machine: &Machine, folder: &std::path::Path) -> Self {
        let (machine, folder) = (machine.clone(), folder.to_owned());
        Self { machine, folder, reported_ready: false, jobs: BTreeMap::new(), qemu: None }
    }

    pub fn is_running(&self) -> bool {
        self.qemu.is_some()
    }

    /// Azure's handlers never start a script twice, so one that was running never reports. Azure
    /// would give up on it after 90 minutes, and here it does so at once.
    pub fn cut_power(&mut self) {
        say(&format!("{} is off", self.machine.computer_name));
        self.qemu = None;
        for job in self.jobs.values_mut().filter(|job| matches!(job, Job::Started)) {
            let (output, errors) = Default::default();
            *job =
                Job::Ended(Ending { ended: OffsetDateTime::now_utc(), code: None, output, errors });
        }
    }

    /// Queues the script if the job is new, and gives its ending once it has one.
    pub fn run(&mut self, job: &str, script: &[u8]) -> Option<Ending> {
        match self.jobs.entry(job.to_owned()).or_insert_with(|| Job::Queued(script.to_vec())) {
            Job::Ended(ending) => Some(ending.clone()),
            _ => None,
        }
    }
}

impl RealMachines for Guests {
    fn reported_ready(&self, machine: &Resource) -> bool {
        self.of(machine, |guest| guest.reported_ready).unwrap_or_default()
    }

    fn serial_log(&self, machine: &Resource) -> String {
        let log = self.of(machine, |guest| fs::read(guest.folder.join("console.log")).ok());
        String::from_utf8_lossy(&log.flatten().unwrap_or_default()).into_owned()
    }

    fn run(&self, machine: &Resource, job: &str, script: &[u8]) -> Option<Ending> {
        self.of(machine, |guest| guest.run(job, script))?
    }
}
