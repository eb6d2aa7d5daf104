//! Signing in to Azure from a member, as its `azure.json` says.

use serde_json::Value;

use crate::guests::client::{Client, Credential};
use crate::guests::json::Fields;
use crate::guests::machine;
use crate::wire::Json;
use crate::world::{Hosts, World};

pub(super) const AZURE_JSON: &str = "/etc/kubernetes/azure.json";

pub(super) struct Session {
    /// `azure.json`.
    pub config: Value,
    pub client: Client,
    pub object_id: String,
}

impl Session {
    /// `certificate` is the file at `aadClientCertPath`, as the program sees it.
    pub fn open(
        world: &mut World,
        machine: &str,
        azure_json: &str,
        certificate: &str,
    ) -> Result<Self, String> {
        let config: Value = serde_json::from_str(azure_json)
            .map_err(|_| format!("couldn't open cloud provider configuration {AZURE_JSON}"))?;
        machine::reach_internet(world, machine)?;
        let region = world.cloud.region(machine).to_owned();
        if !config.is("/location", &region) || !names_cloud_of(world, &config, &region) {
            return Err(format!("{AZURE_JSON} is for another region or cloud than {region}"));
        }
        let (client, object_id) = if config.is_true("/useManagedIdentityExtension") {
            let found = managed_identity(world, machine, config.text("/userAssignedIdentityID"));
            found
                .and_then(|id| Some((Client::of_principal(world, &region, &id)?, id)))
                .ok_or("ManagedIdentityCredential authentication failed: Identity not found")?
        } else {
            service_principal(world, &region, &config, certificate)?
        };
        Ok(Self { config, client, object_id })
    }

    /// The id of the group that a setting names, or else of the cluster's own.
    pub fn group(&self, setting: &str) -> String {
        group(&self.config, setting)
    }

    pub fn network_id(&self, group_setting: &str, kind: &str, name: &str) -> String {
        network_id(&self.config, group_setting, kind, name)
    }

    pub fn subnet(&self) -> String {
        let network = self.config.text("/vnetName");
        let network = self.network_id("/vnetResourceGroup", "virtualNetworks", network);
        format!("{network}/subnets/{}", self.config.text("/subnetName"))
    }
}

/// Where `azure.json` says that the client certificate is. Empty if it names none.
pub(super) fn certificate_path(azure_json: &str) -> String {
    let config: Value = serde_json::from_str(azure_json).unwrap_or_default();
    config.text("/aadClientCertPath").to_owned()
}

fn group(config: &Value, setting: &str) -> String {
    let group = config.text_or(setting, config.text("/resourceGroup"));
    format!("/subscriptions/{}/resourceGroups/{group}", config.text("/subscriptionId"))
}

pub(super) fn network_id(config: &Value, group_setting: &str, kind: &str, name: &str) -> String {
    format!("{}/providers/Microsoft.Network/{kind}/{name}", group(config, group_setting))
}

fn names_cloud_of(world: &World, config: &Value, region: &str) -> bool {
    let name = match Hosts::of_region(region).arm {
        _ if world.stamp_of(region).is_some() => "AzureStackCloud",
        "management.usgovcloudapi.net" => "AzureUSGovernmentCloud",
        "management.chinacloudapi.cn" => "AzureChinaCloud",
        _ => "AzurePublicCloud",
    };
    config.text_or("/cloud", "AzurePublicCloud").eq_ignore_ascii_case(name)
}

/// The metadata service knows only the machine's own identities. Asked for none in particular, it
/// takes the system-assigned one, or else the only one.
fn managed_identity(world: &World, machine: &str, wanted: &str) -> Option<String> {
    let identity = &world.cloud.get(machine)?.body["identity"];
    let mut assigned = identity["userAssignedIdentities"].as_object().into_iter().flatten();
    let found = if !wanted.is_empty() {
        assigned.find(|(id, it)| it.is("/clientId", wanted) || id.eq_ignore_ascii_case(wanted))?.1
    } else if identity.has("/principalId") {
        identity
    } else {
        assigned.next().filter(|_| assigned.next().is_none())?.1
    };
    found["principalId"].as_str().map(str::to_owned)
}

fn service_principal(
    world: &mut World,
    region: &str,
    config: &Value,
    certificate: &str,
) -> Result<(Client, String), String> {
    let [tenant_id, client_id, secret] =
        ["/tenantId", "/aadClientId", "/aadClientSecret"].map(|it| config.text(it).to_owned());
    let (path, is_certificate) = (config.text("/aadClientCertPath"), secret.is_empty());
    if is_certificate && path.is_empty() {
        return Err("no credentials provided for Azure cloud provider".to_owned());
    } else if is_certificate && certificate.is_empty() {
        return Err(format!("reading the client certificate from file {path}: no such file"));
    }
    let secret = if is_certificate { certificate.to_owned() } else { secret };
    let credential = Credential { tenant_id, client_id, secret, is_certificate };
    let client = Client::sign_in(world, region, &credential)?;
    let principal = world.directory.by_client_id(&credential.client_id);
    Ok((client, principal.map(|it| it.object_id.clone()).unwrap_or_default()))
}
