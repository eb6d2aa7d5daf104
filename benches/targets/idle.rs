//! One tick of the fast timer over a large fleet that has nothing to do.

use bytes::Bytes;
use http::Request;
use touchpaper_engine::Record;
use touchpaper_host::Handler;

use crate::instance::Instance;
use crate::row;
use crate::support::{World, document, example};

const CLUSTERS: usize = 10_000;
const TICKS: u32 = 20;

pub async fn measure() {
    let world = World::new();
    let engine = &world.app.engine;
    engine.store.prepare().await.unwrap();
    let mut cluster = document(&example("kubernetes/cluster.yaml"), &[]).cluster;
    for index in 0..CLUSTERS {
        cluster.name = format!("idle{index}");
        let record =
            Record::new(format!("{index:032x}"), cluster.clone(), Vec::new(), engine.now());
        engine.store.write(&record, None, engine.now()).await.unwrap();
    }
    let instance = Instance::start(&world).await;
    let tick = async || {
        let reply = instance.door.call(Request::post("/check_due").body(Bytes::new()).unwrap());
        assert_eq!(reply.await.unwrap().status(), 200);
        instance.calls().await
    };
    // A process's first invocation also makes sure of the container.
    let (first, second) = (tick().await, tick().await);
    for _ in 2..TICKS {
        tick().await;
    }
    let usage = instance.end().await;
    let others = second.other_storage - first.other_storage;
    row(
        "One `check_due` tick with 10,000 idle clusters",
        format!(
            "{} list calls, {others} others; {:.0} ms of CPU, {:.0} MiB",
            second.listings - first.listings,
            usage.cpu_milliseconds / f64::from(TICKS),
            usage.peak_mebibytes
        ),
        String::new(),
        "List calls only",
        Some(second.listings > first.listings && usage.calls.other_storage <= 1.0),
    );
}
