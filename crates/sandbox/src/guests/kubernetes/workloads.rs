//! What a cluster's add-ons do in Azure, when a test asks them to.

use serde_json::json;

use super::cluster::Cluster;
use super::identity::Session;
use super::orders::argument;
use crate::Sandbox;
use crate::arm::id;
use crate::wire::Json;
use crate::world::World;

impl Sandbox {
    /// The names of the add-ons and manifests that the cluster of a resource group has.
    pub fn addons_in(&self, group: &str) -> Vec<String> {
        let names = self.as_controller(group, |_, cluster, _| {
            Ok(cluster.addons.objects.keys().cloned().collect())
        });
        names.unwrap_or_default()
    }

    /// Does as the cluster's autoscaler would, if it has been given that scale set and that count.
    pub fn autoscale(&self, set: &str, count: u32) -> Result<(), String> {
        self.as_controller(id::group_id(set), |world, cluster, session| {
            let arguments = &cluster.addons.autoscaler;
            argument(arguments, "cloud-config").ok_or("the cluster has no autoscaler")?;
            let allows = |group: &str| {
                let [min, max, name] = Vec::from_iter(group.split(':'))[..] else { return None };
                Some(
                    name == id::name(set)
                        && (min.parse().ok()?..=max.parse().ok()?).contains(&count),
                )
            };
            let mut groups =
                arguments.items("").iter().filter_map(|it| it.as_str()?.strip_prefix("--nodes="));
            groups.find(|it| allows(it) == Some(true)).ok_or("no node group has room for that")?;
            Ok(session.client.patch(world, set, &json!({"sku": {"capacity": count}})).map(drop)?)
        })
    }

    /// Does as a claim on the cluster's default StorageClass would. Gives the disk's id.
    pub fn claim_disk(&self, group: &str) -> Result<String, String> {
        self.as_controller(group, |world, cluster, session| {
            let is_default = |it: &&serde_json::Value| {
                it["metadata"]["annotations"]["storageclass.kubernetes.io/is-default-class"]
                    == "true"
            };
            let class =
                cluster.addons.of_kind("StorageClass").into_iter().find(|it| is_default(&it));
            class
                .filter(|it| it["provisioner"] == "disk.csi.azure.com")
                .ok_or("there is no default StorageClass")?;
            let disk =
                format!("{group}/providers/Microsoft.Compute/disks/pvc-{}", world.random.guid());
            let body = json!({
                "location": session.config["location"],
                "tags": {"k8s-azure-created-by": "kubernetes-azure-dd"},
                "properties": {"creationData": {"createOption": "Empty"}, "diskSizeGB": 32},
            });
            session.client.put(world, &disk, &body)?;
            Ok(disk)
        })
    }

    fn as_controller<T>(
        &self,
        group: &str,
        work: impl FnOnce(&mut World, &Cluster, Session) -> Result<T, String>,
    ) -> Result<T, String> {
        self.change(|world| {
            let keys = super::keys_in(&world.guests.kubernetes.clusters, &id::key(group));
            let done = super::change_cluster(
                world,
                keys.last().map_or("", String::as_str),
                |world, cluster| {
                    let member =
                        cluster.live_members(world).next().ok_or("no member runs")?.clone();
                    let session = cluster.sign_in(world, &member)?;
                    work(world, cluster, session)
                },
            );
            done.ok_or("the group has no cluster")?
        })
    }
}
