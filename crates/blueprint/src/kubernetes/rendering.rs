//! Makes the cluster's keys once, and tells its boot files where in Azure they are.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use touchpaper_cluster::kubernetes::secret;
use touchpaper_cluster::{Cluster, Failure, Secrets};
use touchpaper_plan::{Holder, JUMPBOX_USER, Role};

use super::boot::{self, Wiring};
use super::network::{INTERNAL_ADDRESS, url_of};
use super::{KubernetesBlueprint, config_of, names};
use crate::JUMPBOX_KUBECONFIG;
use crate::authority::LIFETIME;
use crate::{KUBECONFIG, Rendered, access};

/// Azure demands a way to log in. Without keys of the user's, it gets one whose private half
/// nobody has.
pub const UNUSABLE_SSH_KEY: &str = "unusable-ssh-key.pub";

impl KubernetesBlueprint<'_> {
    pub(super) fn rendered(
        &self,
        submitted: &Secrets,
        random: &dyn Fn(&mut [u8]),
    ) -> Result<Rendered, Failure> {
        let mut files = boot::secrets(self.config, submitted, self.inputs.now, random)?;
        if self.config.ssh.keys.is_empty() {
            files.insert(UNUSABLE_SSH_KEY, unusable_ssh_key(random)?);
        }
        // Also without a jumpbox, because a corrected file may add one.
        if self.config.control_plane.is_some() {
            let (name, now) = (&self.inputs.cluster.name, self.inputs.now);
            let until = (now + LIFETIME).unix_timestamp();
            let holder =
                Holder { user: JUMPBOX_USER.to_owned(), role: Role::Admin, group: 0, until };
            let admin = boot::kubeconfig(&files, name, &url_of(self.output(INTERNAL_ADDRESS)?))?;
            let own = access::kubeconfig(&admin, (name, &holder), &files, now, random)?;
            files.insert(JUMPBOX_KUBECONFIG, own);
        }
        let kubeconfig = match self.config.join {
            Some(_) => submitted.get(secret::JOIN_KUBECONFIG).map(str::to_owned),
            None => Some(boot::kubeconfig(&files, &self.inputs.cluster.name, &self.api_url()?)?),
        };
        let access = kubeconfig.map(|text| (KUBECONFIG, text)).into_iter().collect();
        Ok(Rendered { summary: json!({}), boot: files, access, notice: None })
    }

    pub(super) fn wiring(&self) -> Result<Wiring, Failure> {
        let (layout, site) = (self.layout(), &self.site);
        let (vnet_group, vnet) = layout.place();
        // Pools that join another control plane have its endpoint instead.
        let own = self.config.control_plane.is_some();
        Ok(Wiring {
            api_address: if own {
                self.address(INTERNAL_ADDRESS)?
            } else {
                std::net::Ipv4Addr::UNSPECIFIED.into()
            },
            api_names: if own { self.api_hosts()? } else { Vec::new() },
            cloud: self.inputs.cluster.home(),
            authority: self.inputs.applied.authority.clone(),
            shared_set: self.shared_set(),
            way_out_revision: way_out(self.inputs.cluster),
            tenant_id: self.inputs.applied.tenant_id.clone(),
            subscription_id: site.subscription.clone(),
            region: site.region.clone(),
            group: site.group.clone(),
            vnet_group,
            vnet,
            subnet: layout.node_subnet().to_owned(),
            security_group: layout.security_group(),
            security_group_group: site.group.clone(),
            route_table: self.route_table(),
            load_balancer: names::NODE_BALANCER.to_owned(),
            identity_client_id: self.client_id()?,
            kms_key: self.kms_key()?,
            tags: self.inputs.cluster.tags.clone(),
        })
    }

    pub(super) fn has_changed_way_out(&self) -> bool {
        self.config.proxy.is_some()
            || self.inputs.cluster.secret_versions.contains_key(secret::TRUST_BUNDLE)
    }
}

/// A text that changes when the proxy or the trust bundle does, and that tells nothing of a secret.
pub(super) fn way_out(cluster: &Cluster) -> String {
    let version = |name| cluster.secret_versions.get(name).copied().unwrap_or_default();
    let proxy = config_of(cluster).map(|it| &it.proxy);
    json!([proxy, version(secret::PROXY_PASSWORD), version(secret::TRUST_BUNDLE)]).to_string()
}

fn unusable_ssh_key(random: &dyn Fn(&mut [u8])) -> Result<String, Failure> {
    let mut seed = [0; 32];
    random(&mut seed);
    let pair = Ed25519KeyPair::from_seed_unchecked(&seed).map_err(|_| {
        Failure::new("InternalError", "An SSH key could not be made.", "Report this as a bug.")
    })?;
    // RFC 8709: the algorithm's name and the key, each after its length.
    let blob = [b"\0\0\0\x0bssh-ed25519\0\0\0\x20", pair.public_key().as_ref()].concat();
    Ok(format!("ssh-ed25519 {}", BASE64_STANDARD.encode(blob)))
}
