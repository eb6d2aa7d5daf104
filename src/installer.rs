//! Renders an OpenShift bundle with the `openshift-install` on `PATH`, in a folder of its own.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::json;
use tokio::process::Command;
use touchpaper_azure::{Arm, Credential, Seams};
use touchpaper_blueprint::demand::{self, Group};
use touchpaper_blueprint::openshift::{installer, with_user_tags};
use touchpaper_cluster::openshift::{OpenShift, secret};
use touchpaper_cluster::{Choice, Distribution, Document, Failure};
use touchpaper_operations::choice::{self, Supply};
use touchpaper_operations::{Settings, setting};

use crate::exit::{Exit, Result};
use crate::file::{read_bundle, with_bundle};
use crate::{home, show};

const PROGRAM: &str = "openshift-install";
const LOGIN_FILE: &str = "osServicePrincipal.json";
const IMAGE: &str = "release image ";
const SHOWN_LINES: usize = 10;

pub struct Installer<'a> {
    program: PathBuf,
    document: &'a Document,
    config: &'a OpenShift,
    /// The file's release by digest, unless it is the very one that the installer has built in.
    release: Option<String>,
}

impl<'a> Installer<'a> {
    /// `None` if the cluster needs no bundle, or `PATH` has no installer of its release.
    pub async fn find(document: &'a Document) -> Result<Option<Self>> {
        let Distribution::OpenShift(config) = &document.cluster.distribution else {
            return Ok(None);
        };
        // A stamp's manifests need the infrastructure id, which only a first run of it gives.
        if document.cluster.home().is_stamp() {
            return Ok(None);
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut programs = std::env::split_paths(&path).map(|folder| folder.join(PROGRAM));
        let Some(program) = programs.find(|it| it.is_file()).filter(|_| !config.has_bundle) else {
            return Ok(None);
        };
        if !document.references.is_empty() {
            show::note(format!("The file has secrets in Key Vault, so {PROGRAM} is not run here."));
            return Ok(None);
        }
        let mut installer = Self { program, document, config, release: None };
        if let Some(release) = &config.release {
            let version = installer.output(Command::new(&installer.program).arg("version")).await?;
            let Some(pinned) = pinned(&version, release) else {
                show::note(format!(
                    "The {PROGRAM} on PATH is not of {release}, so it is not used."
                ));
                return Ok(None);
            };
            installer.release = Some(pinned).filter(|it| fact(&version, IMAGE) != Some(it));
        }
        Ok(Some(installer))
    }

    /// The sizes and zones that preflight would choose. It cannot, once a bundle has fixed them.
    pub async fn choose(&self, settings: &Settings) -> Vec<Choice> {
        let groups = demand::groups(&self.document.cluster, &self.document.secrets);
        if !groups.iter().any(choice::is_open) {
            return Vec::new();
        }
        let choices = self.ask_azure(&groups, settings).await.unwrap_or_else(|_| {
            show::note("warning: Azure did not say which sizes and zones can be had, so preflight may refuse these.");
            self.first_choices()
        });
        for Choice { group, size, zones } in &choices {
            show::note(format!("Chose {}.", choice::describe(size.as_deref(), zones, group)));
        }
        choices
    }

    /// The most preferred sizes, which takes no call to Azure.
    pub fn first_choices(&self) -> Vec<Choice> {
        Supply::default().choose(&demand::groups(&self.document.cluster, &self.document.secrets))
    }

    async fn ask_azure(&self, groups: &[Group], settings: &Settings) -> Result<Vec<Choice>> {
        let (seams, cloud) = (Seams::system(settings.cloud_authorities()?)?, &settings.cloud()?);
        let arm = Arm::new(cloud, Credential::new(settings.identity()?, cloud, &seams), &seams);
        let place = (&*self.subscription(settings)?, &*self.document.cluster.region);
        Ok(choice::choose_now(&arm, place, groups, &[]).await?)
    }

    fn subscription(&self, settings: &Settings) -> Result<String> {
        let subscription = self.document.cluster.subscription.clone();
        let subscription = subscription.or(settings.subscriptions().into_iter().next());
        Ok(subscription.ok_or_else(|| {
            Failure::invalid("subscription", "is required", "Pass --subscription.")
        })?)
    }

    /// The same cluster, with a bundle that has those choices.
    pub async fn render(&self, settings: &Settings, choices: &[Choice]) -> Result<Document> {
        show::note(format!("Rendering the bundle with {}.", self.program.display()));
        let scratch = home::root()?.join("installer");
        home::create_private_folder(&scratch)?;
        let folder = tempfile::tempdir_in(&scratch).map_err(Exit::unusable(&scratch))?;
        let (folder, secrets) = (folder.path(), &self.document.secrets);
        // The installer consumes its install-config, so it gets a copy.
        let install_config = install_config(self.document, choices).unwrap_or_default();
        let install_config = with_user_tags(&install_config, &self.document.cluster, None);
        home::write_private(&folder.join("install-config.yaml"), install_config)?;
        if let Some(login) = self.login(settings).await? {
            home::write_private(&folder.join(LOGIN_FILE), login)?;
        }
        self.create("manifests", folder).await?;
        for (name, text) in secrets.under(secret::MANIFEST_PREFIX) {
            home::write_private(&folder.join("manifests").join(name), text)?;
        }
        self.create("ignition-configs", folder).await?;
        let stream = self.stream().await?;
        home::write_private(&folder.join("coreos-stream.json"), stream)?;
        with_bundle(self.document, read_bundle(folder)?)
    }

    /// An installer without `--stream` has only its default, which is checked with the bundle.
    async fn stream(&self) -> Result<String> {
        let print = async |flags: &[&str]| {
            let mut command = Command::new(&self.program);
            self.output(command.args(["coreos", "print-stream-json"]).args(flags)).await
        };
        if let Some(name) = installer::os_image_stream(&self.document.secrets)
            && let Ok(stream) = print(&["--stream", &name]).await
        {
            return Ok(stream);
        }
        print(&[]).await
    }

    /// Without a service principal in the file, the installer uses its own saved sign-in.
    async fn login(&self, settings: &Settings) -> Result<Option<String>> {
        let Some(principal) = &self.config.service_principal else { return Ok(None) };
        let subscription = self.subscription(settings)?;
        let tenant = match principal.tenant_id.as_deref().or(settings.get(setting::TENANT_ID)) {
            Some(tenant) => tenant.to_owned(),
            None => own_tenant(settings).await?,
        };
        let login = json!({
            "subscriptionId": subscription,
            "tenantId": tenant,
            "clientId": principal.client_id,
            "clientSecret": self.document.secrets.get(secret::CLIENT_SECRET),
        });
        Ok(Some(login.to_string()))
    }

    async fn create(&self, target: &str, folder: &Path) -> Result {
        let mut command = Command::new(&self.program);
        command.args(["create", target, "--dir"]).arg(folder);
        command.env("OPENSHIFT_INSTALL_INVOKER", "touchpaper");
        if let Some(release) = &self.release {
            command.env("OPENSHIFT_INSTALL_RELEASE_IMAGE_OVERRIDE", release);
        }
        if self.config.service_principal.is_some() {
            command.env("AZURE_AUTH_LOCATION", folder.join(LOGIN_FILE));
        }
        self.output(&mut command).await.map(drop)
    }

    async fn output(&self, command: &mut Command) -> Result<String> {
        let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await;
        let output = output.map_err(Exit::unusable(&self.program))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let client_secret = self.document.secrets.get(secret::CLIENT_SECRET);
        let log = ending(&String::from_utf8_lossy(&output.stderr), client_secret);
        let advice = "Correct what it names. If the file has no servicePrincipal, it signs in with \
                      ~/.azure/osServicePrincipal.json.";
        let message = format!("{PROGRAM} ended with {}:\n{log}", output.status);
        Err(Exit::failed("InstallerFailed", message, advice))
    }
}

/// The install-config for an installer, with the choices written in.
pub fn install_config(document: &Document, choices: &[Choice]) -> Option<String> {
    let Distribution::OpenShift(config) = document.cluster.with_choices(choices).distribution
    else {
        return None;
    };
    touchpaper_blueprint::openshift::install_config(&config, &document.secrets)
}

async fn own_tenant(settings: &Settings) -> Result<String> {
    let seams = Seams::system(settings.cloud_authorities()?)?;
    let credential = Credential::new(settings.identity()?, &settings.cloud()?, &seams);
    Ok(credential.principal().await?.tenant_id)
}

/// A line of what `openshift-install version` prints, without its label.
fn fact<'a>(version: &'a str, label: &str) -> Option<&'a str> {
    version.lines().find_map(|line| line.trim().strip_prefix(label))
}

/// `release` by digest, if it is the installer's own. A mirror serves no tag, so a cluster that
/// has only a mirror could not pull the release by one.
fn pinned(version: &str, release: &str) -> Option<String> {
    let (_, digest) = fact(version, IMAGE)?.split_once('@')?;
    if let Some((_, wanted)) = release.split_once('@') {
        return (wanted == digest).then(|| release.to_owned());
    }
    let (repository, tag) = release.rsplit_once(':')?;
    let number = version.lines().next()?.rsplit(' ').next()?;
    let ending = match fact(version, "release architecture ") {
        Some("multi") => "-multi",
        Some("arm64") => "-aarch64",
        _ => "-x86_64",
    };
    ["", ending].contains(&tag.strip_prefix(number)?).then(|| format!("{repository}@{digest}"))
}

/// The installer quotes the values that it refuses, and some of those are secrets.
fn ending(log: &str, client_secret: Option<&str>) -> String {
    let lines: Vec<_> = log.lines().collect();
    let shown = lines.iter().skip(lines.len().saturating_sub(SHOWN_LINES)).map(|line| {
        let is_delicate = line.contains("pullSecret") || line.contains("://") && line.contains('@');
        match line.split_once("Invalid value: ").filter(|_| is_delicate) {
            Some((start, _)) => format!("{start}Invalid value: [hidden]"),
            None => (*line).to_owned(),
        }
    });
    let shown = shown.collect::<Vec<_>>().join("\n");
    client_secret.map_or(shown.clone(), |secret| shown.replace(secret, "[hidden]"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_installer_serves_only_its_own_release_and_gives_it_by_digest() {
        let version = "openshift-install 4.20.1\nrelease image quay.io/ocp@sha256:abc\n";
        for (architecture, release, expected) in [
            ("amd64", "quay.io/ocp:4.20.1-x86_64", Some("quay.io/ocp@sha256:abc")),
            ("amd64", "mirror:5000/ocp:4.20.1-x86_64", Some("mirror:5000/ocp@sha256:abc")),
            ("amd64", "mirror:5000/ocp@sha256:abc", Some("mirror:5000/ocp@sha256:abc")),
            ("multi", "quay.io/ocp:4.20.1-multi", Some("quay.io/ocp@sha256:abc")),
            ("amd64", "quay.io/ocp:4.20.1-multi", None),
            ("arm64", "quay.io/ocp:4.20.1-x86_64", None),
            ("amd64", "quay.io/ocp:4.20.10-x86_64", None),
            ("amd64", "quay.io/ocp@sha256:abd", None),
        ] {
            let version = format!("{version}release architecture {architecture}\n");
            assert_eq!(pinned(&version, release).as_deref(), expected, "{release}");
        }
    }

    #[test]
    fn secrets_that_the_installer_quotes_are_hidden() {
        let log = "pullSecret: Invalid value: \"hunter1\"\n\
                   proxy.httpProxy: Invalid value: \"ftp://me:hunter2@proxy\"\n\
                   hunter3 was refused\nregion: Invalid value: \"mars\"";
        let shown = ending(log, Some("hunter3"));
        assert!(!shown.contains("hunter") && shown.contains("mars"), "{shown}");
    }
}
