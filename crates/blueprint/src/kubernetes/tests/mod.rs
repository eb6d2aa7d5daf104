//! An install walked through offline, which the tests beside this file look into.

mod access;
mod control_plane;
mod naming;
mod network;
mod pools;
mod readiness;

use std::cell::Cell;
use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use time::OffsetDateTime;
use touchpaper_cluster::{Document, Overrides};

use touchpaper_plan::{Applied, Deploy, Probe, Roles, Script, Start, Template};

use super::names::BOOT_EXTENSION;
use crate::json::Lookup;
use crate::*;

const UID: &str = "0123456789abcdef0123456789abcdef";
const SUBSCRIPTION: &str = "11111111-1111-1111-1111-111111111111";
const EXISTING: &str =
    "existing: {resourceGroup: shared, name: hub}, controlPlaneSubnet: a, nodeSubnet: b";
const KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAINdamAGCsQq31Uv+08lkBzoO4XLz2qYjJa8CGmj3B1Ea";

/// An install, walked through without Azure.
struct Install {
    document: Document,
    applied: Applied,
    secrets: touchpaper_cluster::Secrets,
    deployments: Vec<(String, Deployment)>,
}

impl Install {
    fn of(keys: &str) -> Self {
        Self::named("orchid", keys)
    }

    fn named(name: &str, keys: &str) -> Self {
        let file = format!(
            "apiVersion: touchpaper/v1\ndistribution: kubernetes\nname: {name}\n\
             subscription: {SUBSCRIPTION}\nregion: eastus2\n{keys}"
        );
        let document = touchpaper_cluster::read(file.as_bytes(), &Overrides::default()).unwrap();
        let secrets = document.secrets.clone();
        let mut install = Self {
            document,
            applied: preview::placeholder_ids(),
            secrets,
            deployments: Vec::new(),
        };
        let count = Cell::new(0u8);
        let random = |bytes: &mut [u8]| bytes.fill_with(|| count.replace(count.get() % 251 + 1));
        let preview = preview::install(install.inputs(), &install.secrets, &random).unwrap();
        for (_, deployment) in &preview.deployments {
            for name in deployment.template["outputs"].as_object().unwrap().keys() {
                let value = if name.ends_with("address") { "192.0.2.1" } else { name };
                install.applied.outputs.insert(name.clone(), value.to_owned());
            }
        }
        install.applied.groups = preview.applied.groups;
        install.secrets.merge(preview.boot);
        Self { deployments: preview.deployments, ..install }
    }

    fn inputs(&self) -> Inputs<'_> {
        let now = OffsetDateTime::from_unix_timestamp(1_800_000_000).unwrap();
        Inputs { cluster: &self.document.cluster, uid: UID, applied: &self.applied, now }
    }

    fn blueprint(&self) -> Box<dyn Blueprint + '_> {
        crate::of(self.inputs())
    }

    fn steps(&self) -> String {
        let steps = plan(Inputs { applied: &Applied::default(), ..self.inputs() });
        Vec::from_iter(steps.into_iter().map(|step| step.name)).join(" ")
    }

    fn deployment(&self, step: &str) -> &Deployment {
        &self.deployments.iter().find(|(name, _)| name == step).unwrap().1
    }

    /// Those whose type ends in `kind`.
    fn resources(&self, step: &str, kind: &str) -> Vec<&Value> {
        let all = self.deployment(step).template.items("/resources");
        all.iter().filter(|resource| resource.text("/type").ends_with(kind)).collect()
    }

    fn resource(&self, step: &str, kind: &str, name: &str) -> &Value {
        self.resources(step, kind).into_iter().find(|it| it["name"] == name).unwrap()
    }

    fn parameter(&self, step: &str, expression: &str) -> &str {
        let name = expression.strip_prefix("[parameters('").unwrap().strip_suffix("')]").unwrap();
        self.deployment(step).parameters[name].text("/value")
    }

    /// The paths of the files that a deployed extension brings.
    fn files(&self, step: &str, extension: &Value) -> Vec<String> {
        let script = self.parameter(step, extension.text("/properties/protectedSettings/script"));
        let path = |line: &str| Some(line.strip_prefix("#file ")?.split(' ').nth(1)?.to_owned());
        decoded(script).lines().filter_map(path).collect()
    }

    fn verdict(&self, answers: &[(u16, &str)]) -> Option<String> {
        let answers = Vec::from_iter(
            answers.iter().map(|(status, body)| Answer { status: *status, body: (*body).into() }),
        );
        match self.blueprint().judge(&Probe::Cluster, &answers, &self.secrets) {
            Verdict::NotYet(awaited) => Some(awaited),
            Verdict::Complete { .. } => None,
        }
    }
}

fn decoded(text: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(text).unwrap()).unwrap()
}

fn model(scale_set: &Value) -> &Value {
    scale_set.at("/properties/virtualMachineProfile")
}

fn interface(scale_set: &Value) -> &Value {
    model(scale_set).at("/networkProfile/networkInterfaceConfigurations/0/properties")
}

fn backend_pools(address: &Value) -> Vec<&str> {
    let pools = address.items("/properties/loadBalancerBackendAddressPools");
    pools.iter().map(|pool| pool.text("/id").rsplit('/').next().unwrap()).collect()
}

fn names<'a>(items: impl IntoIterator<Item = &'a Value>) -> Vec<&'a str> {
    items.into_iter().map(|item| item.text("/name")).collect()
}
