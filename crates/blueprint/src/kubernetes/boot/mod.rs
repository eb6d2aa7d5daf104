//! What runs on a Kubernetes machine. Custom data carries what prepares the system, and no secret.
//! A worker's script extension carries the rest in its protected settings. A member's only installs
//! the programs, and Run Commands do all else.

mod addons;
mod audit;
mod calico;
mod cloud_provider;
mod commands;
mod downloads;
mod encryption;
mod kubeadm;
mod linux;
mod outside;
mod pins;
mod pki;
mod runtime;
mod token;
mod windows;

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde_json::Value;
use touchpaper_cluster::kubernetes::{ControlPlane, Kubernetes, Node, Os, Pool};
use touchpaper_cluster::{Authority, Cloud, Failure, Secrets};

use crate::cloud_init::File;

pub use addons::{Changes, has_windows};
pub use commands::Data;
pub use downloads::downloads;
pub use linux::jumpbox_script;
pub use pki::{kubeconfig, secrets};
pub use token::life as token_life;

const CUSTOM_DATA_MAX_BYTES: usize = 65_535;

/// A name in the API's certificate that needs no DNS record.
pub fn api_host(cluster: &str) -> String {
    format!("api.{cluster}.internal")
}

/// What machines must know about the resources around them.
#[derive(Clone, Debug)]
pub struct Wiring {
    /// The internal load balancer's, with a rule from 6443 to 6443.
    pub api_address: IpAddr,
    /// More names and addresses for the API's certificate.
    pub api_names: Vec<String>,
    pub cloud: Cloud,
    /// Of a stamp.
    pub authority: Option<Authority>,
    /// The availability set of all pools, if the load balancers are Basic.
    pub shared_set: Option<&'static str>,
    /// It changes with the proxy and the trust bundle.
    pub way_out_revision: String,
    pub tenant_id: String,
    pub subscription_id: String,
    pub region: String,
    pub group: String,
    pub vnet_group: String,
    pub vnet: String,
    /// The subnet, security group and route table are the pools'.
    pub subnet: String,
    pub security_group: String,
    pub security_group_group: String,
    pub route_table: Option<String>,
    /// The cloud provider's load balancer, and its backend pool.
    pub load_balancer: String,
    /// Of the user-assigned identity.
    pub identity_client_id: Option<String>,
    pub kms_key: Option<KmsKey>,
    /// The cluster file's, for the load balancers and addresses that the cloud provider makes.
    pub tags: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
pub struct KmsKey {
    pub vault: String,
    pub name: String,
    pub version: String,
}

#[derive(Clone, Copy)]
pub enum Member<'a> {
    ControlPlane,
    Pool(&'a Pool),
}

pub struct Extension {
    pub publisher: &'static str,
    pub kind: &'static str,
    pub version: &'static str,
    /// An object with one text field. Holds secrets.
    pub protected_settings: Value,
}

#[derive(Clone, Copy)]
pub struct Boot<'a> {
    pub name: &'a str,
    pub config: &'a Kubernetes,
    /// The submitted ones, and those of [`secrets`].
    pub secrets: &'a Secrets,
    pub wiring: &'a Wiring,
}

impl<'a> Boot<'a> {
    /// Holds no secret.
    pub fn custom_data(&self, member: Member<'a>) -> Result<String, Failure> {
        let text = match member {
            Member::Pool(pool) if pool.node.os == Os::Windows => windows::custom_data(self, pool)?,
            _ => linux::custom_data(self, member, self.node(member)?),
        };
        within_limit("custom data", text, CUSTOM_DATA_MAX_BYTES)
    }

    pub fn extension(&self, member: Member<'a>) -> Result<Extension, Failure> {
        let node = self.node(member)?;
        match node.os {
            Os::Windows => windows::extension(self),
            Os::Ubuntu | Os::Flatcar => linux::extension(self, member, node),
        }
    }

    fn node(&self, member: Member<'a>) -> Result<&'a Node, Failure> {
        match member {
            Member::ControlPlane => Ok(&self.control_plane()?.node),
            Member::Pool(pool) => Ok(&pool.node),
        }
    }

    fn control_plane(&self) -> Result<&'a ControlPlane, Failure> {
        self.config.control_plane.as_ref().ok_or_else(|| missing("control plane"))
    }

    fn secret(&self, name: &str) -> Result<&'a str, Failure> {
        required(self.secrets, name)
    }
}

fn required<'a>(secrets: &'a Secrets, name: &str) -> Result<&'a str, Failure> {
    secrets.get(name).ok_or_else(|| missing(name))
}

fn missing(what: &str) -> Failure {
    Failure::new(
        "BootFilesIncomplete",
        format!("The boot files cannot be made without the cluster's {what}."),
        "Destroy the cluster and submit it again.",
    )
}

fn within_limit(what: &str, text: String, max_bytes: usize) -> Result<String, Failure> {
    if text.len() <= max_bytes {
        return Ok(text);
    }
    Err(Failure::new(
        "BootFilesTooLarge",
        format!("A machine's {what} takes {} bytes, and Azure allows {max_bytes}.", text.len()),
        "Use fewer or shorter labels, flags, sysctls and secrets.",
    ))
}

/// A constant script, then the files that it unpacks. They are comments to bash and PowerShell
/// alike, and base64 has no line break with which to end one.
fn with_files(script: &str, files: &[File]) -> String {
    format!("{script}\n{}", files.iter().map(|file| file_line(file) + "\n").collect::<String>())
}

fn file_line(file: &File) -> String {
    format!("#file {:04o} {} {}", file.mode, file.path, file.base64())
}

/// JSON is YAML that needs no guessing about quotes.
fn yaml(documents: &[Value]) -> String {
    documents.iter().map(|document| format!("{document:#}\n")).collect::<Vec<_>>().join("---\n")
}
