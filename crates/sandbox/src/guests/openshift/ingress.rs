//! The router's way in: the cloud controller's address and rules, and the operator's `*.apps`.

use serde_json::{Value, json};

use super::Cluster;
use super::node::Role;
use crate::Sandbox;
use crate::arm::{Resource, id};
use crate::guests::client::Client;
use crate::guests::json::Fields;
use crate::guests::machine;
use crate::wire::Json;
use crate::world::World;

const CLOUD_CONTROLLER: &str = "openshift-cloud-controller-manager";
const INGRESS_OPERATOR: &str = "openshift-ingress-operator";
const PORTS: [u16; 2] = [80, 443];
const HEALTH_PORT: u16 = 32256;
const FIRST_PRIORITY: u64 = 500;

/// Stands for the name that the cloud controller derives from the router's Service.
const SERVICE: &str = "a3f1c0de5e7b94d62a8c41b07d9e6f52";

impl Cluster {
    /// Takes the router's load balancer one step further. It has an address once all is in place.
    pub(super) fn balance_ingress(&self, world: &mut World) -> Result<Option<String>, String> {
        let plan = &self.plan;
        let suffix = if plan.internal_ingress { "-internal" } else { "" };
        let name = format!("{}{suffix}", plan.infra_id);
        let balancer = self.network_id("loadBalancers", &name);
        let pool = format!("{balancer}/backendAddressPools/{name}");

        let mut address = None;
        let frontend = if plan.internal_ingress {
            let subnet =
                format!("{}/subnets/{}", plan.cloud("/vnetName"), plan.cloud("/subnetName"));
            let networks = "Microsoft.Network/virtualNetworks";
            let subnet = plan.id(plan.cloud("/vnetResourceGroup"), networks, &subnet);
            json!({"subnet": {"id": subnet}, "privateIPAllocationMethod": "Dynamic"})
        } else {
            let ip = self.network_id("publicIPAddresses", &format!("{}-{SERVICE}", plan.infra_id));
            let Some(found) = self.public_address(world, &ip)? else { return Ok(None) };
            address = Some(found);
            json!({"publicIPAddress": {"id": ip}})
        };
        if !self.add_rules(world, &balancer, &pool, frontend)? || !self.fill_pool(world, &pool)? {
            return Ok(None);
        }
        if !self.open_ports(world, address.as_deref())? {
            return Ok(None);
        }
        let frontend = world.cloud.part(&format!("{balancer}/frontendIPConfigurations/{SERVICE}"));
        Ok(address.or_else(|| Some(frontend?.at("/properties/privateIPAddress").as_str()?.into())))
    }

    fn network_id(&self, kind: &str, name: &str) -> String {
        self.plan.id(self.plan.cloud("/resourceGroup"), &format!("Microsoft.Network/{kind}"), name)
    }

    fn resource(&self, properties: Value) -> Value {
        json!({
            "location": self.plan.cloud("/location"),
            "sku": {"name": self.plan.balancer_sku()},
            "tags": self.plan.cloud_tags(),
            "properties": properties,
        })
    }

    fn controller(&self, world: &mut World) -> Result<Client, String> {
        self.sign_in(world, CLOUD_CONTROLLER)
    }

    fn public_address(&self, world: &mut World, ip: &str) -> Result<Option<String>, String> {
        if let Some(ip) = world.cloud.get(ip) {
            return Ok(ip.succeeded().then(|| ip.body.text("/properties/ipAddress").to_owned()));
        }
        let mut body = self.resource(json!({"publicIPAllocationMethod": "Static"}));
        body["tags"]["k8s-azure-cluster-name"] = self.plan.infra_id.as_str().into();
        body["tags"]["k8s-azure-service"] = "openshift-ingress/router-default".into();
        self.controller(world)?.put(world, ip, &body)?;
        Ok(None)
    }

    /// Adds to the load balancer, or makes it, and tells whether nothing was left to add.
    fn add_rules(
        &self,
        world: &mut World,
        balancer: &str,
        pool: &str,
        frontend: Value,
    ) -> Result<bool, String> {
        let part = |list: &str| json!({"id": format!("{balancer}/{list}/{SERVICE}")});
        let probe = json!({
            "protocol": "Http", "port": HEALTH_PORT, "requestPath": "/healthz", "intervalInSeconds": 5,
        });
        let mut parts = vec![
            ("frontendIPConfigurations", SERVICE.to_owned(), frontend),
            ("backendAddressPools", id::name(pool).to_owned(), json!({})),
            ("probes", SERVICE.to_owned(), probe),
        ];
        let disables_snat = !self.plan.internal_ingress && self.plan.balancer_sku() == "Standard";
        parts.extend(PORTS.map(|port| {
            let rule = json!({
                "protocol": "Tcp", "frontendPort": port, "backendPort": port,
                "enableFloatingIP": true, "disableOutboundSnat": disables_snat,
                "frontendIPConfiguration": part("frontendIPConfigurations"),
                "backendAddressPool": {"id": pool},
                "probe": part("probes"),
            });
            ("loadBalancingRules", format!("{SERVICE}-TCP-{port}"), rule)
        }));
        parts.retain(|(list, name, _)| {
            world.cloud.part(&format!("{balancer}/{list}/{name}")).is_none()
        });
        let existing = world.cloud.get(balancer);
        if parts.is_empty() || existing.is_some_and(is_busy) {
            return Ok(existing.is_some_and(Resource::succeeded));
        }
        let client = self.controller(world)?;
        let mut body = match client.get(world, balancer) {
            Err(refusal) if refusal.status == 404 => self.resource(json!({})),
            found => found?,
        };
        // A public balancer of another SKU is refused for its address, and an internal one for this.
        if self.plan.internal_ingress {
            body["sku"]["name"] = self.plan.balancer_sku().into();
        }
        for (list, name, properties) in parts {
            push(&mut body["properties"][list], json!({"name": name, "properties": properties}));
        }
        client.put(world, balancer, &body)?;
        Ok(false)
    }

    /// Puts every node in the pool, and tells whether all were there.
    fn fill_pool(&self, world: &mut World, pool: &str) -> Result<bool, String> {
        let nodes = self.members(world).filter(|member| member.role != Role::Bootstrap);
        let outside: Vec<_> = nodes
            .filter_map(|node| machine::interface(world, node.key))
            .filter(|interface| !interface.is_in_pool(pool))
            .map(|interface| interface.nic.id.clone())
            .collect();
        for nic in &outside {
            let client = self.controller(world)?;
            let mut body = client.get(world, nic)?;
            if let Some(configuration) =
                body.pointer_mut("/properties/ipConfigurations/0/properties")
            {
                push(&mut configuration["loadBalancerBackendAddressPools"], json!({"id": pool}));
            }
            client.put(world, nic, &body)?;
        }
        Ok(outside.is_empty())
    }

    /// Opens the security group to a public address. It must exist even for an internal one.
    fn open_ports(&self, world: &mut World, address: Option<&str>) -> Result<bool, String> {
        let group = self.network_id("networkSecurityGroups", self.plan.cloud("/securityGroupName"));
        let rule = format!("{group}/securityRules/k8s-azure-lb_allow_IPv4_{SERVICE}");
        if let Some(found) = world.cloud.get(if address.is_some() { &rule } else { &group }) {
            return Ok(found.succeeded());
        }
        let client = self.controller(world)?;
        let existing = client.get(world, &group)?;
        let rules = existing.items("/properties/securityRules");
        let is_free =
            |priority: &u64| rules.iter().all(|it| it["properties"]["priority"] != *priority);
        let mut properties = json!({
            "priority": (FIRST_PRIORITY..).find(is_free),
            "direction": "Inbound", "access": "Allow", "protocol": "Tcp",
            "sourcePortRange": "*",
            "destinationAddressPrefix": address,
            "destinationPortRanges": PORTS.map(|port| port.to_string()),
        });
        match &self.plan.ingress_sources[..] {
            [] => properties["sourceAddressPrefix"] = "Internet".into(),
            sources => properties["sourceAddressPrefixes"] = json!(sources),
        }
        client.put(world, &rule, &json!({"properties": properties}))?;
        Ok(false)
    }

    /// Writes `*.apps` in a zone, over whatever is there, as the real operator does.
    pub(super) fn publish_apps(
        &self,
        world: &mut World,
        zone: &str,
        address: &str,
    ) -> Result<(), String> {
        let record = wildcard_record(zone, &format!("apps.{}", self.plan.domain));
        world.guests.agenda.watch(id::key(&record), &self.group);
        if world.cloud.get(&record).is_some() && self.published.as_deref() == Some(address) {
            return Ok(());
        }
        self.write_record(world, &record, address)
    }

    fn write_record(&self, world: &mut World, record: &str, address: &str) -> Result<(), String> {
        let private = id::key(record).contains("/microsoft.network/privatednszones/");
        let (ttl, records) = if private { ("ttl", "aRecords") } else { ("TTL", "ARecords") };
        let properties = json!({ttl: 30, records: [{"ipv4Address": address}], "metadata": self.plan.owned_tag()});
        // The operator's client is bound to the subscription of its credentials.
        if record.split('/').nth(2) != Some(self.plan.cloud("/subscriptionId")) {
            return Err("ParentResourceNotFound: the zone is in another subscription".to_owned());
        }
        let client = self.sign_in(world, INGRESS_OPERATOR)?;
        Ok(client.put(world, record, &json!({"properties": properties})).map(drop)?)
    }
}

impl Sandbox {
    /// Writes the records of another IngressController of the named OpenShift cluster.
    pub fn add_router(&self, cluster: &str, domain: &str) -> Result<(), String> {
        self.as_cluster(cluster, |world, cluster| {
            let address = cluster.published.as_deref().ok_or("the cluster has no ingress")?;
            let mut zones = cluster.plan.zones.iter().filter(|it| domain.ends_with(id::name(it)));
            zones.try_for_each(|it| {
                cluster.write_record(world, &wildcard_record(it, domain), address)
            })
        })
    }
}

fn wildcard_record(zone: &str, domain: &str) -> String {
    let name = domain.strip_suffix(&format!(".{}", id::name(zone))).unwrap_or(domain);
    format!("{zone}/A/*.{name}")
}

fn is_busy(resource: &Resource) -> bool {
    !resource.succeeded() && !resource.body.is("/properties/provisioningState", "Failed")
}

fn push(list: &mut Value, item: Value) {
    *list = list.items("").iter().cloned().chain([item]).collect();
}
