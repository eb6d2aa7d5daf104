//! What time does to a Kubernetes cluster: its certificates and its token end.

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};

use crate::kubernetes::{each_shape, file, small};
use crate::kubernetes_later::{change, scale_set};
use crate::kubernetes_upgrade::assert_kept_quorum;
use crate::scale::{carry_out, machines, to};
use crate::support::World;

const DAY: Duration = Duration::from_hours(24);

async fn assert_is_well(world: &World) {
    let cluster = world.expect("demo", "ready").await;
    assert_eq!((&cluster["health"], &cluster["conditions"]), (&json!("healthy"), &json!([])));
}

#[tokio::test]
async fn certificates_are_renewed_in_time_year_after_year() {
    for keys in each_shape(3, 1) {
        let world = World::new();
        world.install(&file(&keys)).await;
        world.sandbox.watch_nodes("control-plane");
        let before = machines(&world, "");
        for _ in 0..22 {
            world.sleep_for(50 * DAY).await;
            assert_is_well(&world).await;
        }
        assert_eq!(machines(&world, ""), before);
        assert_kept_quorum(&world);
        carry_out(&world, "scale", to("web", 2), "ready").await;
    }
}

#[tokio::test]
async fn a_cluster_comes_back_after_its_certificates_have_expired_in_a_stop_or_an_outage() {
    for keys in each_shape(3, 2) {
        let world = World::new();
        world.install(&file(&keys)).await;
        carry_out(&world, "stop", Value::Null, "stopped").await;
        world.sleep_for(500 * DAY).await;
        carry_out(&world, "start", Value::Null, "ready").await;
        assert_is_well(&world).await;
        assert_eq!(
            (world.sandbox.etcd_voters(), machines(&world, "/web-").len()),
            (vec![(3, 3)], 2)
        );

        for span in [500 * DAY, DAY] {
            world.sleep_for(span).await;
        }
        assert_is_well(&world).await;
    }
}

#[tokio::test]
async fn the_join_token_ends_and_only_a_machine_that_we_add_gets_a_new_one() {
    let world = World::new();
    world.install(&small("")).await;
    world.sleep_for(2 * DAY).await;
    let set = scale_set(&world, "general").id;
    change(&world, Method::PATCH, &set, &json!({"sku": {"capacity": 2}}));
    assert_eq!(world.sandbox.kubernetes_nodes().len(), 2);
    carry_out(&world, "scale", to("general", 3), "ready").await;
    assert_eq!(world.sandbox.kubernetes_nodes().len(), 4);
}
