//! Users' own credentials, and the bindings that give them their roles.

use serde_json::{Value, json};
use time::OffsetDateTime;
use touchpaper_cluster::{Failure, Secrets};
use touchpaper_plan::{Access, Bindings, Holder, Role};

use crate::authority::{Authority, Client, Random};
use crate::kubeconfig::Kubeconfig;

/// The secrets that sign users' certificates. In Kubernetes they are among the boot files.
pub const CA_CERTIFICATE: &str = "pki/ca.crt";
pub const CA_KEY: &str = "pki/ca.key";
const RBAC: &str = "rbac.authorization.k8s.io";

/// Whose authority signs the certificates of a cluster's users.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signer {
    Cluster,
    /// One from [`new_authority`], which the cluster is told to trust.
    Ours,
}

pub fn new_authority(now: OffsetDateTime, random: Random<'_>) -> Result<Secrets, Failure> {
    let Authority { certificate_pem, key_pem, .. } =
        Authority::new("touchpaper-users", now, random)?;
    Ok([(CA_CERTIFICATE, certificate_pem), (CA_KEY, key_pem)].into_iter().collect())
}

/// `admin` is the kubeconfig that says where the cluster is. `secrets` holds the authority.
pub fn kubeconfig(
    admin: &str,
    (cluster, holder): (&str, &Holder),
    secrets: &Secrets,
    now: OffsetDateTime,
    random: Random<'_>,
) -> Result<String, Failure> {
    let unknown = || Failure::not_known("The cluster's kubeconfig or authority");
    let (certificate, key) =
        secrets.get(CA_CERTIFICATE).zip(secrets.get(CA_KEY)).ok_or_else(unknown)?;
    let client = Client {
        // With this start, it cannot be the name of a user who has bindings of their own.
        name: &format!("touchpaper:{}", holder.user),
        group: &holder.role.group(holder.group),
        until: OffsetDateTime::from_unix_timestamp(holder.until).map_err(|_| unknown())?,
    };
    let pair = Authority::read(certificate, key, now)?.issue(client, now, random)?;
    let name = format!("{cluster}-{}", holder.user);
    Kubeconfig::parse(admin).and_then(|it| it.with_user(&name, pair)).ok_or_else(unknown)
}

/// A ClusterRoleBinding for each role.
pub fn bindings(access: &Access, bindings: Bindings) -> Vec<Value> {
    let binding = |role: Role| {
        let cluster_role = if role == Role::Admin { "cluster-admin" } else { role.name() };
        let subject = |name| json!({"apiGroup": RBAC, "kind": "Group", "name": name});
        json!({
            "apiVersion": format!("{RBAC}/v1"),
            "kind": "ClusterRoleBinding",
            "metadata": {"name": format!("touchpaper:{}", role.name())},
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": cluster_role},
            "subjects": Value::from_iter(access.groups(role, bindings).into_iter().map(subject)),
        })
    };
    Role::ALL.map(binding).into()
}
