//! An install in one cloud calls that cloud's hosts and no other's.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use touchpaper_azure::Cloud;
use touchpaper_operations::setting;

use crate::harness::{World, document, example};

#[tokio::test]
async fn a_sovereign_install_calls_only_its_own_cloud() {
    for (cloud, region) in
        [(&Cloud::US_GOVERNMENT, "usgovvirginia"), (&Cloud::CHINA, "chinanorth3")]
    {
        let world = World::with(1, |settings| settings.insert(setting::CLOUD, cloud.name.as_str()));
        let called = Arc::new(Mutex::new(BTreeSet::new()));
        let noted = called.clone();
        world.wire.intercept(move |request| {
            noted.lock().unwrap().insert(request.uri().host().unwrap().to_owned());
            None
        });
        let set =
            [("platform.azure.cloudName", cloud.name.as_str()), ("platform.azure.region", region)];
        let document = document(&example("openshift/install-config.yaml"), &set);
        world.install(&document).await;
        world.destroy(&document.cluster.name).await;

        let (called, hosts) =
            (called.lock().unwrap(), cloud.name.profile().hosts.as_ref().unwrap());
        assert!(called.contains(hosts.arm) && called.contains(hosts.login), "{called:?}");
        // Besides Azure: the embedded host, the release's registry and the cluster itself.
        let own = [hosts.arm, hosts.login, hosts.storage, "127.0.0.1", "quay.io", "example.com"];
        assert!(called.iter().all(|host| own.iter().any(|it| host.ends_with(it))), "{called:?}");
    }
}
