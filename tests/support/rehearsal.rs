//! Asks an OpenShift blueprint its questions without an engine or Azure, answering for both.

use std::collections::BTreeMap;
use std::sync::Arc;

use time::OffsetDateTime;
use touchpaper_blueprint::openshift::installer;
use touchpaper_blueprint::{Blueprint, Deployment, Inputs, Rendering, UPLOAD_URL};
use touchpaper_cluster::openshift::secret;
use touchpaper_cluster::{Cluster, Distribution, Document, Failure, Overrides, Secrets};
use touchpaper_plan::{Applied, Deploy, Render, Task};
use touchpaper_sandbox::{Login, Options, Sandbox};

pub const EXAMPLE: &str = include_str!("../../examples/openshift/install-config.yaml");
pub const CLIENT_SECRET: &str = "rehearsal~secret";
pub const SIGNED_URL: &str = "https://store.blob.core.windows.net/ignition/blob?sig=rehearsal";
const SUBSCRIPTION: &str = "11111111-1111-4111-8111-111111111111";
const GUID: &str = "22222222-2222-4222-8222-222222222222";
const RELEASE_IMAGE: &str = "quay.io/openshift-release-dev/ocp-release:4.22.0-x86_64";
const INSTALLER_IMAGE: &str = "quay.io/openshift-release-dev/ocp-v4.0-art-dev:installer";

pub struct Rehearsal {
    pub cluster: Cluster,
    /// The submitted ones and, once a bundle is accepted, its files and the signed address.
    pub secrets: Secrets,
    pub applied: Applied,
    pub now: OffsetDateTime,
    /// What the sandbox writes in place of the installer.
    pub bundle: BTreeMap<String, String>,
}

impl Rehearsal {
    /// `set` is as `--set`. A subscription, a release and a principal are supplied where absent.
    pub fn new(file: &str, set: &[(&str, &str)]) -> Self {
        let owned = |pairs: &[(&str, &str)]| {
            pairs.iter().map(|(path, value)| (path.to_string(), value.to_string())).collect()
        };
        let overrides = Overrides {
            subscription: Some(SUBSCRIPTION.into()),
            set: owned(set),
            defaults: owned(&[
                ("release", "4.22.0"),
                ("servicePrincipal.clientId", GUID),
                ("servicePrincipal.clientSecret", CLIENT_SECRET),
            ]),
            ..Overrides::default()
        };
        let document = touchpaper_cluster::read(file.as_bytes(), &overrides).unwrap();
        let applied = Applied {
            tenant_id: GUID.into(),
            deployer_id: GUID.into(),
            principal_id: Some(GUID.into()),
            ..Applied::default()
        };
        let now = crate::start_time();
        let bundle = stand_in_bundle(document.clone(), now);
        Self { cluster: document.cluster, secrets: document.secrets, applied, now, bundle }
    }

    pub fn inputs(&self) -> Inputs<'_> {
        Inputs {
            cluster: &self.cluster,
            uid: "0123456789abcdef0123456789abcdef",
            applied: &self.applied,
            now: self.now,
        }
    }

    pub fn blueprint(&self) -> Box<dyn Blueprint + '_> {
        touchpaper_blueprint::of(self.inputs())
    }

    /// Takes `bundle` as if it had been uploaded, and keeps what a record would.
    pub fn accept_bundle(&mut self) -> Result<(), Failure> {
        let mut cluster = self.cluster.clone();
        if let Distribution::OpenShift(config) = &mut cluster.distribution {
            config.has_bundle = true;
        }
        let files = self.bundle.iter();
        let uploaded = files.map(|(path, text)| (format!("{}{path}", secret::BUNDLE_PREFIX), text));
        let rendering = touchpaper_blueprint::of(Inputs { cluster: &cluster, ..self.inputs() })
            .rendering(Render::BootFiles, &uploaded.collect(), &|_| {})?;
        let Rendering::Ready(rendered) = rendering else { unreachable!("a bundle needs no work") };
        self.applied.rendered = Some(rendered.summary);
        self.secrets.merge(rendered.boot);
        self.secrets.insert(UPLOAD_URL, SIGNED_URL);
        Ok(())
    }

    /// The task of each step of an install that waits for a deployment.
    fn deploys(&self) -> impl Iterator<Item = Deploy> {
        let steps =
            touchpaper_blueprint::plan(Inputs { applied: &Applied::default(), ..self.inputs() });
        steps.into_iter().filter_map(|step| match step.task {
            Task::Deploy(deploy) if deploy.waits => Some(deploy),
            _ => None,
        })
    }

    pub fn deployment(&self, step: &str) -> Deployment {
        let deploy = self.deploys().find(|it| it.name == step).unwrap();
        self.blueprint().deployment(&deploy, &self.secrets).unwrap().unwrap()
    }

    pub fn container(&self, upload_url: &str) -> Deployment {
        let images = installer::Images { release: RELEASE_IMAGE, installer: INSTALLER_IMAGE };
        installer::deployment(self.inputs(), images, upload_url, &self.secrets).unwrap()
    }

    /// Every deployment of the install, the installer's container included.
    pub fn deployments(&mut self) -> Result<Vec<Deployment>, Failure> {
        self.accept_bundle()?;
        let blueprint = self.blueprint();
        let mut deployments = vec![self.container(SIGNED_URL)];
        for deploy in self.deploys() {
            deployments.extend(blueprint.deployment(&deploy, &self.secrets)?);
        }
        Ok(deployments)
    }

    /// The custom data of the machine whose name ends so.
    pub fn custom_data(&self, machine: &str) -> String {
        let deployment = self.deployment("machines");
        let resources = deployment.template["resources"].as_array().unwrap();
        let found = resources.iter().find(|it| it["name"].as_str().unwrap().ends_with(machine));
        decoded(&deployment, &found.unwrap()["properties"]["osProfile"]["customData"])
    }
}

/// The text behind a template's value, which is base64 and may be a parameter.
pub fn decoded(deployment: &Deployment, value: &serde_json::Value) -> String {
    use base64::prelude::*;
    let text = value.as_str().unwrap();
    let name = text.strip_prefix("[parameters('").and_then(|rest| rest.strip_suffix("')]"));
    let text = name.map_or(text, |name| deployment.parameters[name]["value"].as_str().unwrap());
    String::from_utf8(BASE64_STANDARD.decode(text).unwrap()).unwrap()
}

fn stand_in_bundle(mut document: Document, now: OffsetDateTime) -> BTreeMap<String, String> {
    let Distribution::OpenShift(config) = &mut document.cluster.distribution else {
        unreachable!("only OpenShift has a bundle")
    };
    // The sandbox provides nothing for a file that preflight would refuse.
    (config.fips, config.public_api) = (false, true);
    let release = config.release.clone().unwrap();

    let clock = Arc::new(move || now);
    let options = Options { state: None, seed: Some(1), clock, times: Default::default() };
    let sandbox = Sandbox::open(options).unwrap();
    touchpaper::simulated::provide(&sandbox, &document);
    let login = Login {
        client_id: GUID.into(),
        client_secret: CLIENT_SECRET.into(),
        object_id: GUID.into(),
    };
    let install_config = document.secrets.get(secret::INSTALL_CONFIG).unwrap();
    sandbox.stand_in_bundle(install_config, &release, SUBSCRIPTION, Some(&login)).unwrap()
}
