//! The one-shot container that runs `openshift-install`. The cluster's names come from its
//! output, so it lives in a scratch group that is named from the `uid`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use touchpaper_cluster::openshift::secret;
use touchpaper_cluster::{Failure, Secrets};
use touchpaper_plan::Grant;

use super::{Bundle, OpenShiftBlueprint, with_user_tags};
use crate::arm::{Template, Value, kind, object};
use crate::infrastructure::{Identities, Site, StorageAccount};
use crate::json::Lookup;
use crate::{BlobName, Deployment, Inputs, Login, Rendered, Rendering, roles};

/// Finds its inputs beside itself, and `openshift-install` on `PATH`.
pub const SCRIPT: &str = include_str!("run.sh");

/// The container, its group and its identity.
pub(super) const NAME: &str = "installer";
const MOUNT: &str = "/touchpaper";
const OUTPUT_CONTAINER: &str = "bundle";
const IDENTITY_PRINCIPAL: &str = "installerprincipalid";
const IDENTITY_CLIENT: &str = "installerclientid";

/// Pull specs by digest. A mirror serves no tag, so the cluster could not pull a release by one.
#[derive(Clone, Copy, Default)]
pub struct Images<'a> {
    pub release: &'a str,
    pub installer: &'a str,
}

/// Starts the release's installer. `upload_url` is a create-only address for its output.
pub fn deployment(
    inputs: Inputs<'_>,
    images: Images<'_>,
    upload_url: &str,
    secrets: &Secrets,
) -> Result<Deployment, Failure> {
    let blueprint = OpenShiftBlueprint::of(inputs)?;
    let site = blueprint.scratch_site();
    let variable = |name: &str, value: &str| object! { "name": name, "value": value };
    let stream = os_image_stream(secrets).map(|it| variable("OS_IMAGE_STREAM", &it));
    let container = object! {
        "image": images.installer,
        "command": ["/bin/sh".to_owned(), format!("{MOUNT}/run.sh")],
        "environmentVariables": [
            variable("OPENSHIFT_INSTALL_RELEASE_IMAGE_OVERRIDE", images.release),
            // Without it, newer installers refuse a key that they do not know instead of warning.
            variable("OPENSHIFT_INSTALL_INVOKER", "touchpaper"),
            variable("AZURE_AUTH_LOCATION", &format!("{MOUNT}/osServicePrincipal.json")),
            stream.into(),
        ],
        "resources": object! { "requests": object! { "cpu": 1, "memoryInGB": 2 } },
        "volumeMounts": [object! { "name": "inputs", "mountPath": MOUNT, "readOnly": true }],
    };
    let properties = object! {
        "osType": "Linux",
        "restartPolicy": "Never",
        "containers": [Value::part(NAME, container)],
        "imageRegistryCredentials": registry_login(images.installer, secrets).map(|login| [login]),
        "volumes": [object! { "name": "inputs", "secret": blueprint.volume(upload_url, secrets)? }],
    };
    let identity = blueprint.borrows_identity().then(|| site.id(kind::IDENTITY, NAME));
    let identities =
        Identities { system_assigned: false, user_assigned_ids: Vec::from_iter(identity) };
    let mut template = Template::new(inputs.cluster.cloud);
    let group = site.resource(kind::CONTAINER_GROUP, NAME).with("identity", identities.value());
    template.add(group.with("properties", properties));
    Ok(site.deployment(NAME, template))
}

/// The version of CoreOS that the install-config asks for, such as `rhel-10`.
pub fn os_image_stream(secrets: &Secrets) -> Option<String> {
    let config: serde_json::Value =
        serde_saphyr::from_str(secrets.get(secret::INSTALL_CONFIG)?).ok()?;
    let mut fields = config.as_object()?.iter();
    let (_, stream) = fields.find(|(key, _)| key.eq_ignore_ascii_case("osImageStream"))?;
    stream.filled("").map(str::to_owned)
}

/// The install-config's mirrors, each after its source.
pub fn mirrors(secrets: &Secrets) -> Vec<(String, String)> {
    let config = super::sizes::submitted_config(secrets);
    let entries =
        config.items("/imageDigestSources").iter().chain(config.items("/imageContentSources"));
    let pairs = entries.flat_map(|entry| {
        let pair =
            |mirror: &serde_json::Value| (entry.text("/source").into(), mirror.text("").into());
        entry.items("/mirrors").iter().map(pair)
    });
    pairs.collect()
}

/// Reads what the container uploaded.
pub fn collect(inputs: Inputs<'_>, tarball: &[u8]) -> Result<Rendered, Failure> {
    OpenShiftBlueprint::of(inputs)?.rendered(Bundle::unpack(tarball)?)
}

impl OpenShiftBlueprint<'_> {
    pub(super) fn scratch_site(&self) -> Site {
        let group = format!("touchpaper-{}-installer", self.inputs.uid);
        Site::new(self.inputs, self.subscription(), &group)
    }

    /// With manual credentials there may be no service principal, yet the installer reads Azure.
    fn borrows_identity(&self) -> bool {
        self.config.service_principal.is_none()
    }

    fn output(&self) -> BlobName {
        BlobName {
            group_id: self.scratch_site().group_id(),
            account: StorageAccount::name_for(self.inputs.uid, "in"),
            container: OUTPUT_CONTAINER.to_owned(),
            name: "bundle.tar.gz".to_owned(),
        }
    }

    pub(super) fn release(&self) -> Result<&str, Failure> {
        self.config.release.as_deref().ok_or_else(|| {
            Failure::new(
                "ReleaseMissing",
                "The cluster names no OpenShift release.",
                "Set `release` to a release image, or pass a bundle with --bundle.",
            )
        })
    }

    pub(super) fn submitted_login(&self, secrets: &Secrets) -> Option<Login> {
        let principal = self.config.service_principal.as_ref()?;
        Some(Login {
            tenant_id: principal.tenant_id.clone(),
            client_id: principal.client_id.clone(),
            client_secret: secrets.get(secret::CLIENT_SECRET)?.to_owned(),
            has_certificate: false,
        })
    }

    pub(super) fn scratch_storage(&self, name: &str) -> Deployment {
        let (site, mut template) = (self.scratch_site(), Template::new(self.inputs.cluster.cloud));
        let account = StorageAccount {
            only_subnet: None,
            name: self.output().account,
            containers: vec![OUTPUT_CONTAINER],
            shared_key_access: false,
            https_only: true,
            writer_id: self.inputs.applied.deployer_id.clone(),
            key: self.storage_key(),
        };
        account.add_to(&mut template, &site);
        if self.borrows_identity() {
            let identity = template.add(site.resource(kind::IDENTITY, NAME));
            template.output(IDENTITY_PRINCIPAL, &identity, "principalId");
            template.output(IDENTITY_CLIENT, &identity, "clientId");
        }
        site.deployment(name, template)
    }

    /// The installer looks up regions, sizes and images.
    pub(super) fn installer_grant(&self) -> Result<Grant, Failure> {
        let principal = match self.borrows_identity() {
            true => Some(self.output_named(IDENTITY_PRINCIPAL)?),
            false => self.inputs.applied.principal_id.as_deref(),
        };
        let principal =
            principal.ok_or_else(|| Failure::not_known("The service principal's object id"))?;
        Ok(roles::grant(
            &format!("/subscriptions/{}", self.subscription()),
            principal,
            roles::READER,
        ))
    }

    pub(super) fn start_installer(&self, secrets: &Secrets) -> Result<Rendering, Failure> {
        Ok(Rendering::StartInstaller {
            release: self.release()?.to_owned(),
            pull_secret: secrets.get(secret::PULL_SECRET).unwrap_or_default().to_owned(),
            login: self.submitted_login(secrets),
            output: self.output(),
        })
    }

    pub(super) fn collect_installer(&self) -> Rendering {
        Rendering::CollectInstaller {
            container_group: self.scratch_site().id(kind::CONTAINER_GROUP, NAME),
            container: NAME.to_owned(),
            output: self.output(),
        }
    }

    fn volume(&self, upload_url: &str, secrets: &Secrets) -> Result<Value, Failure> {
        let config = super::install_config(self.config, secrets)
            .ok_or_else(|| Failure::not_known("The install-config"))?;
        let config = &with_user_tags(&config, self.inputs.cluster, Some(self.inputs.uid));
        let login = self.login_file(secrets)?;
        let inputs = [
            ("install-config.yaml", config.as_str()),
            ("osServicePrincipal.json", &login),
            ("upload-url", upload_url),
        ];
        let inputs = inputs.into_iter().map(|(name, text)| (name.to_owned(), text));
        let files = inputs.chain(manifests(secrets)?);
        let files =
            files.map(|(name, text)| (name, Value::Secret("file", BASE64_STANDARD.encode(text))));
        let script = ("run.sh".to_owned(), BASE64_STANDARD.encode(SCRIPT).into());
        Ok(Value::Object([script].into_iter().chain(files).collect()))
    }

    /// Without a secret, the installer signs in as the managed identity that the file names.
    fn login_file(&self, secrets: &Secrets) -> Result<String, Failure> {
        let mut file = json!({ "subscriptionId": self.subscription(), "tenantId": self.inputs.applied.tenant_id });
        if self.borrows_identity() {
            file["clientId"] = self.output_named(IDENTITY_CLIENT)?.into();
        } else {
            let login = self
                .submitted_login(secrets)
                .ok_or_else(|| Failure::not_known("The client secret"))?;
            file["clientId"] = login.client_id.into();
            file["clientSecret"] = login.client_secret.into();
            if let Some(tenant) = login.tenant_id {
                file["tenantId"] = tenant.into();
            }
        }
        Ok(file.to_string())
    }
}

/// The extra manifests, by their names in the volume.
pub(super) fn manifests(secrets: &Secrets) -> Result<Vec<(String, &str)>, Failure> {
    let manifests: Vec<_> = secrets.under(secret::MANIFEST_PREFIX).collect();
    let legal = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if let Some((name, _)) = manifests.iter().find(|(name, _)| !name.chars().all(legal)) {
        let message = format!(
            "The extra manifest `{name}` has a name that a container's volume cannot hold."
        );
        return Err(Failure::new(
            "BadManifestName",
            message,
            "Use only letters, digits, `-`, `_` and `.`.",
        ));
    }
    Ok(manifests.into_iter().map(|(name, text)| (format!("manifest-{name}"), text)).collect())
}

/// The pull secret's most specific entry for `image`. A public image has none.
fn registry_login(image: &str, secrets: &Secrets) -> Option<Value> {
    let pull_secret: serde_json::Value =
        serde_json::from_str(secrets.get(secret::PULL_SECRET)?).ok()?;
    let covers = |key: &str| {
        let key = key.trim_start_matches("https://").trim_end_matches('/');
        image.strip_prefix(key).is_some_and(|rest| rest.starts_with(['/', '@']))
    };
    let entries = pull_secret.at("/auths").as_object()?.iter();
    let (_, entry) = entries.filter(|(key, _)| covers(key)).max_by_key(|(key, _)| key.len())?;
    let auth = entry.decoded("/auth")?;
    let (username, password) = auth.split_once(':')?;
    Some(object! {
        "server": image.split('/').next(),
        "username": Value::Secret("registryUsername", username.to_owned()),
        "password": Value::Secret("registryPassword", password.to_owned()),
    })
}
