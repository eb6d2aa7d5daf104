//! Clients for Azure, container registries and cluster APIs. Each call is made once, through
//! [`Seams`]; whether to try again is the caller's decision, guided by [`Error::reaction`].

mod arm;
mod assertion;
mod authority;
mod blob;
mod bus;
mod credential;
mod error;
mod key_vault;
mod kube;
mod network;
mod prices;
mod probe;
mod registry;
mod sdk;
mod seams;
#[cfg(test)]
mod testing;
mod webhook;
mod wire;

pub use arm::{
    Arm, CommandView, ContainerState, Deletion, Deployment, DeploymentState, FailedOperation,
    Group, Instance, InstanceView, Machine, NewCommand, Offers, Operation, Outputs, Progress,
    Provider, Provisioning, PublishedImage, RecordData, RecordSet, Reply, Resource, ResourceId,
    RoleAssignment, ScaleSet, Sku, Status, Subnet, TagChange, Usage, command_output,
};
pub use blob::{
    Blob, BlobAuth, Container, CopyState, Listed, Sas, SasPermission, UserDelegationKey, blob_url,
    download,
};
pub use bus::{Bus, DeadLetter};
pub use credential::{Credential, Identity, Principal};
pub use error::{Cause, Error, Reaction, Result, scrub};
pub use key_vault::KeyVault;
pub use kube::Kube;
pub use network::{Network, NetworkOptions, check_outside_url};
pub use prices::{PriceRow, retail_prices};
pub use probe::{Probe, probe};
pub use registry::{PullSpec, Registry, RegistryLogin, Release};
pub use seams::{Clock, Dial, Seams, ServedCertificate, SystemClock, Transport, TransportError};
pub use touchpaper_cloud::{Ability, Api, Authority, Cloud};
pub use webhook::Webhook;
pub use wire::{Etag, Precondition};
