//! Many Kubernetes installs at once, spread over five subscriptions, under ARM's buckets.

use touchpaper_engine::State;

use crate::instance::{Instance, Usage};
use crate::row;
use crate::support::{World, document, example};

const SUBSCRIPTIONS: usize = 5;
const QUOTAS: [&str; 6] = [
    "cores",
    "standardDSv5Family",
    "virtualMachines",
    "virtualMachineScaleSets",
    "PublicIPAddresses",
    "LoadBalancers",
];

struct Fleet {
    size: f64,
    ready: usize,
    seconds: f64,
    usage: Usage,
}

async fn install(size: usize) -> Fleet {
    let world = World::new();
    let instance = Instance::start(&world).await;
    let world = world.served_by(instance.door.clone());
    let (engine, file) = (&world.app.engine, example("kubernetes/cluster.yaml"));
    let started = engine.now();
    for index in 0..size {
        let subscription = format!("00000000-0000-4000-8000-{:012}", index % SUBSCRIPTIONS + 1);
        let name = format!("fleet{index}");
        world.submit(&document(&file, &[("name", &name), ("subscription", &subscription)])).await;
        for quota in QUOTAS.iter().filter(|_| index < SUBSCRIPTIONS) {
            world
                .sandbox
                .change(|azure| azure.set_quota(&subscription, "centralus", quota, 100_000));
        }
    }
    let records = loop {
        world.host.dispatch(&*world.handler).await;
        // A consumer keeps the queue of events empty.
        world.host.messages().iter().for_each(|message| world.host.drop_message(message.sequence));
        let records = engine.store.summaries().await.unwrap();
        if records.iter().all(|record| record.due.is_none()) {
            break records;
        }
        world.clock.skip_to(world.host.next_wake().unwrap());
    };
    let mut ready = 0;
    for summary in records {
        let record = engine.store.read(&summary.name).await.unwrap().unwrap().record;
        match record.state() {
            State::Ready => ready += 1,
            _ => eprintln!("{}: {:?}", summary.name, record.operation.failure),
        }
    }
    let seconds = (engine.now() - started).as_seconds_f64();
    Fleet { size: size as f64, ready, seconds, usage: instance.end().await }
}

impl Fleet {
    /// Milliseconds of CPU, storage calls and ARM calls.
    fn per_install(&self) -> [f64; 3] {
        let Usage { calls, cpu_milliseconds, .. } = self.usage;
        [cpu_milliseconds, calls.listings + calls.other_storage, self.arm_calls()]
            .map(|total| total / self.size)
    }

    fn arm_calls(&self) -> f64 {
        self.usage.calls.arm_reads + self.usage.calls.arm_writes
    }

    /// How long each subscription's buckets, which start full, take to allow these calls.
    fn bucket_seconds(&self) -> f64 {
        let [reads, writes] = [self.usage.calls.arm_reads, self.usage.calls.arm_writes]
            .map(|count| count / SUBSCRIPTIONS as f64);
        ((reads - 250.0) / 25.0).max((writes - 200.0) / 10.0)
    }
}

pub async fn measure() {
    let (one, hundred, thousand) = (install(1).await, install(100).await, install(1000).await);
    let throttled = thousand.usage.calls.throttled / thousand.arm_calls() * 100.0;
    row(
        "1,000 Kubernetes installs at once, in five subscriptions (simulated)",
        format!("{} ready, {throttled:.2}% of calls throttled", thousand.ready),
        String::new(),
        "All ready; under 1%",
        Some(thousand.ready == 1000 && throttled < 1.0),
    );
    for (what, least) in [
        ("The least time in which ARM's buckets allow their calls", thousand.bucket_seconds()),
        ("One install alone", one.seconds),
    ] {
        row(
            "The last of the 1,000 is ready after (simulated)",
            format!("{} s", thousand.seconds),
            format!("{what}: {least:.0} s"),
            "1.25 times",
            Some(thousand.seconds <= least * 1.25),
        );
    }
    let show = |fleet: &Fleet| {
        let ([milliseconds, storage, arm], peak) =
            (fleet.per_install(), fleet.usage.peak_mebibytes);
        format!(
            "{milliseconds:.0} ms of CPU, {storage:.0} storage calls, {arm:.0} ARM calls; {peak:.0} MiB in all"
        )
    };
    let mut pairs = thousand.per_install().into_iter().zip(hundred.per_install());
    let holds = pairs.all(|(large, small)| large <= small * 1.2);
    row(
        "The handler's cost per install, at 1,000 (simulated)",
        show(&thousand),
        format!("At 100: {}", show(&hundred)),
        "1.2 times; 100 MiB",
        Some(holds && hundred.ready == 100 && thousand.usage.peak_mebibytes < 100.0),
    );
}
