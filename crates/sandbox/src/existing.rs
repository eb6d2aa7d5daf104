//! What a user's file says already exists.

use serde_json::{Value, json};

use crate::arm::{Fault, id, providers, stamp};
use crate::signin::Login;
use crate::stamp::ADFS_TENANT;
use crate::world::World;

/// Where a group goes when only global resources are known to be in it.
const ANY_REGION: &str = "eastus";

#[derive(Clone, PartialEq, Eq)]
pub enum Existing {
    Subscription {
        id: String,
    },
    Principal {
        tenant_id: String,
        client_id: String,
        client_secret: String,
    },
    Group {
        subscription: String,
        name: String,
        region: String,
    },
    /// For a zone on a stamp, its group must be provided first.
    DnsZone {
        subscription: String,
        group: String,
        name: String,
    },
    VirtualNetwork {
        subscription: String,
        group: String,
        name: String,
        region: String,
        address_space: Vec<String>,
        /// Each with its name and its prefix, or two with a comma between.
        subnets: Vec<(String, String)>,
        /// Whether its subnets route the internet through a firewall of the user's.
        user_defined_egress: bool,
        peered_with_app: bool,
    },
    /// A disk encryption set of the type that confidential machines need.
    ConfidentialEncryptionSet {
        id: String,
        region: String,
    },
    /// Anything else, such as a disk encryption set.
    Resource {
        id: String,
        region: String,
    },
    MarketplaceTerms {
        subscription: String,
        publisher: String,
        offer: String,
        plan: String,
    },
}

impl World {
    /// Creates it and whatever holds it, unless they exist. It fails where Azure could hold no such thing.
    pub fn provide(&mut self, existing: Existing) -> Result<(), Fault> {
        match existing {
            Existing::Subscription { id } => self.add_subscription(&id),
            Existing::Principal { tenant_id, client_id, client_secret } => {
                let is_adfs = tenant_id == ADFS_TENANT && !self.cloud.stamps.is_empty();
                let tenant_id =
                    if is_adfs { self.directory.account.tenant_id.clone() } else { tenant_id };
                let known =
                    self.directory.by_client_id(&client_id).map(|known| known.object_id.clone());
                let object_id = known.unwrap_or_else(|| self.random.guid());
                self.directory.register(
                    &tenant_id,
                    &Login { client_id, client_secret, object_id },
                    self.now,
                );
            }
            Existing::Group { subscription, name, region } => {
                self.provide_group(&group_id(&subscription, &name), &region)?
            }
            Existing::DnsZone { subscription, group, name } => {
                let id = network_id(&subscription, &group, "dnszones", &name);
                self.provide_resource(&id, ANY_REGION, json!({"location": "global"}))?;
            }
            Existing::VirtualNetwork {
                subscription,
                group,
                name,
                region,
                address_space,
                subnets,
                user_defined_egress,
                peered_with_app,
            } => {
                let id = network_id(&subscription, &group, "virtualNetworks", &name);
                let space = json!({"addressSpace": {"addressPrefixes": address_space}});
                self.provide_resource(
                    &id,
                    &region,
                    json!({"location": region, "properties": space}),
                )?;
                let table =
                    network_id(&subscription, &group, "routeTables", &format!("{name}-egress"));
                for (subnet, prefix) in subnets {
                    let mut properties = match prefix.split_once(',') {
                        Some((v4, v6)) => json!({"addressPrefixes": [v4, v6]}),
                        None => json!({"addressPrefix": prefix}),
                    };
                    if user_defined_egress {
                        self.provide_resource(&table, &region, firewall_routes(&region))?;
                        properties["routeTable"] = json!({"id": table});
                    }
                    self.provide_resource(
                        &format!("{id}/subnets/{subnet}"),
                        &region,
                        json!({"properties": properties}),
                    )?;
                }
                if peered_with_app {
                    self.cloud.peered_with_app.insert(id::key(&id));
                }
            }
            Existing::ConfidentialEncryptionSet { id, region } => {
                let mut body = providers::stand_in(&id::kind(&id), &region).unwrap_or_default();
                body["properties"]["encryptionType"] =
                    json!("ConfidentialVmEncryptedWithCustomerKey");
                self.provide_resource(&id, &region, body)?;
            }
            Existing::Resource { id, region } => self.provide_stand_in(&id, &region)?,
            Existing::MarketplaceTerms { subscription, publisher, offer, plan } => {
                self.add_subscription(&subscription);
                providers::accept_terms(self, &subscription, &publisher, &offer, &plan);
            }
        }
        Ok(())
    }

    fn provide_group(&mut self, id: &str, region: &str) -> Result<(), Fault> {
        if !id::is_guid(id::subscription(id)) {
            return Err(Fault::bad(
                "InvalidResourceId",
                format!("'{id}' is not the id of a resource group."),
            ));
        }
        self.add_subscription(id::subscription(id));
        // A group of the public cloud cannot stand in for one on a stamp, so that write fails.
        let is_misplaced =
            self.stamp_of(region).is_some() && self.cloud.stamp_holding(id).is_none();
        if self.cloud.get(id).is_some() && !is_misplaced {
            Ok(())
        } else {
            self.put_now(id, json!({"location": region}))
        }
    }

    fn provide_resource(&mut self, id: &str, region: &str, body: Value) -> Result<(), Fault> {
        self.provide_group(id::group_id(id), region)?;
        if self.cloud.get(id).is_some() { Ok(()) } else { self.put_now(id, body) }
    }

    /// A type that has no stand-in of its own only needs to be found.
    fn provide_stand_in(&mut self, id: &str, region: &str) -> Result<(), Fault> {
        if id::split(id).1.is_empty() {
            return self.provide_group(id, region);
        }
        self.provide_stand_in(id::parent(id), region)?;
        let kind = id::kind(id);
        let plain = json!({"location": region});
        match providers::stand_in(&kind, region) {
            _ if self.cloud.get(id).is_some() => {}
            Some(body) => self.put_now(id, body)?,
            None if id::key(&kind).ends_with("dnszones") => {
                self.put_now(id, json!({"location": "global"}))?
            }
            None if id::key(&kind).ends_with("/userassignedidentities") => {
                self.put_now(id, plain)?
            }
            None if self.stamp_of(region).is_some() => {
                self.put_now(id, stamp::stand_in(&kind, region))?
            }
            None => self.put_unchecked(id, plain),
        }
        Ok(())
    }
}

fn group_id(subscription: &str, group: &str) -> String {
    format!("/subscriptions/{subscription}/resourceGroups/{group}")
}

fn network_id(subscription: &str, group: &str, kind: &str, name: &str) -> String {
    format!("{}/providers/Microsoft.Network/{kind}/{name}", group_id(subscription, group))
}

fn firewall_routes(region: &str) -> Value {
    let route = json!({"addressPrefix": "0.0.0.0/0", "nextHopType": "VirtualAppliance", "nextHopIpAddress": "10.255.255.4"});
    json!({"location": region, "properties": {"routes": [{"name": "internet", "properties": route}]}})
}
