//! The token with which machines join. Models keep the same one for good, but the cluster knows it
//! only for a while.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use time::format_description::well_known::Rfc3339;
use time::{Duration, OffsetDateTime};
use touchpaper_cluster::Failure;
use touchpaper_cluster::kubernetes::Kubernetes;

use super::{Boot, kubeadm, missing};

/// An autoscaler adds machines at any time, so its token must outlast an outage of the app.
pub fn life(config: &Kubernetes) -> Duration {
    Duration::days(if config.pools.iter().any(|pool| pool.autoscale.is_some()) { 7 } else { 1 })
}

/// As kubeadm writes it. Kubernetes deletes it once it has expired.
pub(super) fn secret(boot: &Boot, now: OffsetDateTime) -> Result<Value, Failure> {
    let (id, secret) = kubeadm::token(boot)?.split_once('.').ok_or_else(|| missing("token"))?;
    let end = (now + life(boot.config)).truncate_to_second().format(&Rfc3339).unwrap_or_default();
    let data = [
        ("token-id", id),
        ("token-secret", secret),
        ("expiration", &end),
        ("usage-bootstrap-authentication", "true"),
        ("usage-bootstrap-signing", "true"),
        ("auth-extra-groups", "system:bootstrappers:kubeadm:default-node-token"),
    ];
    Ok(json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"namespace": "kube-system", "name": format!("bootstrap-token-{id}")},
        "type": "bootstrap.kubernetes.io/token",
        "data": Value::from_iter(data.map(|(key, value)| (key, BASE64_STANDARD.encode(value)))),
    }))
}
