//! The sandbox's ARM with real guests behind it, on the real clock.

use std::collections::BTreeSet;
use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use time::OffsetDateTime;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use touchpaper_sandbox::guests::{Ending, Forwarding};
use touchpaper_sandbox::wire::Json;
use touchpaper_sandbox::world::World;
use touchpaper_sandbox::{Options, Sandbox, StageTimes};

use crate::guests::{Guest, Guests};
use crate::machine::Machine;
use crate::network::{self, Network};
use crate::qemu::Clock;
use crate::{say, services, wait_for};

const PROBE_INTERVAL: Duration = Duration::from_secs(5);
const PROBE_PATIENCE: Duration = Duration::from_secs(15);
/// Container logs are cut, to keep the reply within axum's limit of 2 MB.
const LOGS: &str = "tail -n 2000 /var/log/touchpaper.log /var/log/cloud-init-output.log | tail -c 300000
    journalctl --no-pager --lines 1500 | cut -c 1-400; tail -n 60 /var/log/pods/*/*/*.log | cut -c 1-400";

/// Changes a machine on its way from ARM to the guest.
pub type Tamper = fn(&mut Machine);

pub struct Cloud {
    pub sandbox: Sandbox,
    pub proxy: SocketAddr,
    /// Disks, logs and the product's state. It is kept only if the test fails.
    pub folder: PathBuf,
    pub clock: Clock,
    pub guests: Arc<Guests>,
    runtime: Option<Runtime>,
}

impl Cloud {
    /// `cores` is how many its guests would keep busy under emulation, at full speed.
    pub fn start(name: &str, cores: u32, tamper: Tamper) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("machines").join(name);
        drop(fs::remove_dir_all(&folder));
        fs::create_dir_all(&folder).unwrap();
        let clock = Clock::for_guests_that_need(cores);
        say(&format!("The guests' clocks run at 1/{} of real speed", clock.slowdown));
        let guests = Arc::new(Guests::new(folder.clone(), clock));

        // Only the guests' time is real, so there is nothing to learn from waiting for Azure's.
        let brief = Duration::from_secs(2);
        let times = StageTimes {
            network: brief,
            machines: brief,
            machine_removal: brief,
            role_propagation: brief,
            principal_propagation: brief,
            brief,
            ..StageTimes::default()
        };
        let options =
            Options { state: None, seed: None, clock: Arc::new(OffsetDateTime::now_utc), times };
        let sandbox = Sandbox::open(options).unwrap();
        sandbox.change(|world| world.guests.real = Some(guests.clone()));

        let (network, healthy, runtime) = (Network::new(), Arc::default(), Runtime::new().unwrap());
        runtime.block_on(services::start(sandbox.clone(), guests.clone()));
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let proxy = listener.local_addr().unwrap();
        runtime.spawn(sandbox.clone().serve_proxy(listener));
        runtime.spawn(probe(sandbox.clone(), Arc::clone(&healthy), clock.slowdown));
        let follower =
            runtime.spawn(follow(sandbox.clone(), guests.clone(), network, healthy, tamper));
        // The product would otherwise wait out its deadlines for guests that nobody starts.
        runtime.spawn(async {
            if follower.await.is_err_and(|error| error.is_panic()) {
                std::process::exit(1);
            }
        });
        Self { sandbox, proxy, folder, clock, guests, runtime: Some(runtime) }
    }

    /// Runs a service of the test's own until the cloud ends.
    pub fn spawn(&self, service: impl Future<Output = ()> + Send + 'static) {
        self.runtime.as_ref().unwrap().spawn(service);
    }

    /// Acts on the guest of this node name, once there is one.
    pub fn guest<T>(&self, node: &str, act: impl Fn(&mut Guest) -> T) -> T {
        let is_named = |it: &Machine| it.computer_name.eq_ignore_ascii_case(node);
        self.wait_for(node, || self.guests.with(is_named, &act))
    }

    /// The node names of the machines whose names start so, oldest first.
    pub fn nodes(&self, start: &str) -> Vec<String> {
        let guests = self.guests.lock();
        let names = guests.values().map(|it| it.machine.computer_name.to_lowercase());
        names.filter(|name| name.starts_with(start)).collect()
    }

    /// Runs a script as root through the guest's agent, behind ARM's back, and gives its output.
    #[track_caller]
    pub fn run(&self, node: &str, script: &str) -> String {
        let job = format!("suite-{:x}", rand::random::<u64>());
        let script = format!("#!/bin/bash\nset -e\n{script}");
        let Ending { code, output, errors, .. } =
            self.wait_for(&script, || self.guest(node, |guest| guest.run(&job, script.as_bytes())));
        assert_eq!(code, Some(0), "{script}\n{output}{errors}");
        output
    }

    /// Sets every guest's clock to the present, from which a slowed one falls behind.
    pub fn catch_up(&self) {
        self.guests.catch_up();
        let now = OffsetDateTime::now_utc().unix_timestamp();
        for node in self.nodes("") {
            self.run(&node, &format!("date --set @{now}"));
        }
    }

    #[track_caller]
    pub fn wait_for<T>(&self, what: &str, look: impl FnMut() -> Option<T>) -> T {
        let found = wait_for(Duration::from_mins(20) * self.clock.slowdown, look);
        found.unwrap_or_else(|| panic!("gave up waiting for {what}"))
    }

    fn save_logs(&self) {
        wait_for(Duration::from_mins(2), || {
            let mut all = self.guests.lock();
            let running = all.values_mut().filter(|guest| guest.is_running());
            let saved = running.map(|guest| {
                let ending = guest.run("suite-logs", LOGS.as_bytes())?;
                fs::write(guest.folder.join("guest.log"), ending.output).ok()
            });
            Vec::from_iter(saved).into_iter().collect::<Option<()>>()
        });
        say(&format!("The guests' logs and disks are in {}", self.folder.display()));
    }
}

impl Drop for Cloud {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.save_logs();
        }
        self.runtime = None;
        self.guests.follow(Vec::new());
        if !std::thread::panicking() {
            fs::remove_dir_all(&self.folder).unwrap();
        }
    }
}

/// Each is a frontend, and a backend that passes its probe.
type Healthy = Arc<Mutex<BTreeSet<(SocketAddr, SocketAddr)>>>;

async fn probe(sandbox: Sandbox, healthy: Healthy, slowdown: u32) {
    loop {
        let forwardings = sandbox.read(|world| Forwarding::all(&world.cloud));
        let pairs =
            forwardings.iter().flat_map(|it| it.backends.iter().map(move |backend| (it, *backend)));
        let passed = futures::future::join_all(pairs.map(async |(forwarding, backend)| {
            let passes = match &forwarding.probe {
                Some(probe) => network::passes(probe, backend, PROBE_PATIENCE * slowdown).await,
                None => true,
            };
            passes.then_some((forwarding.frontend, backend))
        }));
        *healthy.lock().unwrap() = passed.await.into_iter().flatten().collect();
        tokio::time::sleep(PROBE_INTERVAL * slowdown).await;
    }
}

async fn follow(
    sandbox: Sandbox,
    guests: Arc<Guests>,
    mut network: Network,
    healthy: Healthy,
    tamper: Tamper,
) {
    loop {
        // As a change, this also lets ARM take in what the guests have reported.
        let (mut machines, mut forwardings, names) = sandbox.change(|world| {
            (Machine::all(world), Forwarding::all(&world.cloud), public_names(world))
        });
        for Forwarding { frontend, backends, .. } in &mut forwardings {
            backends.retain(|backend| healthy.lock().unwrap().contains(&(*frontend, *backend)));
        }
        machines.iter_mut().for_each(tamper);
        network.follow(&machines, &forwardings, &names);
        guests.follow(machines);
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

fn public_names(world: &World) -> Vec<(String, String)> {
    let addresses =
        world.cloud.of_kind("Microsoft.Network/publicIPAddresses").map(|it| &it.body["properties"]);
    let named = addresses.filter(|it| it.has("/dnsSettings/fqdn"));
    named
        .map(|it| (it.text("/dnsSettings/fqdn").to_owned(), it.text("/ipAddress").to_owned()))
        .collect()
}
