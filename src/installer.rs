//! Renders an OpenShift bundle with the `openshift-install` on `PATH`, in a folder of its own.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::json;
use tokio::process::Command;
use touchpaper_azure::{Credential, Seams};
use touchpaper_cluster::openshift::{OpenShift, secret};
use touchpaper_cluster::{Distribution, Document, Problem};
use touchpaper_handlers::{Settings, setting};

use crate::exit::{Exit, Result};
use crate::file::{read_bundle, with_bundle};
use crate::{home, show};

const PROGRAM: &str = "openshift-install";
const LOGIN_FILE: &str = "osServicePrincipal.json";
const SHOWN_LINES: usize = 10;

pub struct Installer<'a> {
    program: PathBuf,
    document: &'a Document,
    config: &'a OpenShift,
}

impl<'a> Installer<'a> {
    /// `None` if the cluster needs no bundle, or `PATH` has no installer of its release.
    pub async fn find(document: &'a Document) -> Result<Option<Self>> {
        let Distribution::OpenShift(config) = &document.cluster.distribution else {
            return Ok(None);
        };
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut programs = std::env::split_paths(&path).map(|folder| folder.join(PROGRAM));
        let Some(program) = programs.find(|it| it.is_file()).filter(|_| !config.has_bundle) else {
            return Ok(None);
        };
        if !document.references.is_empty() {
            show::note(format!("The file has secrets in Key Vault, so {PROGRAM} is not run here."));
            return Ok(None);
        }
        let installer = Self { program, document, config };
        if let Some(release) = &config.release {
            let version = installer.output(Command::new(&installer.program).arg("version")).await?;
            if !is_of_release(&version, release) {
                show::note(format!(
                    "The {PROGRAM} on PATH is not of {release}, so it is not used."
                ));
                return Ok(None);
            }
        }
        Ok(Some(installer))
    }

    /// The same cluster, with its bundle.
    pub async fn render(&self, settings: &Settings) -> Result<Document> {
        show::note(format!("Rendering the bundle with {}.", self.program.display()));
        let scratch = home::root()?.join("installer");
        home::create_private_folder(&scratch)?;
        let folder = tempfile::tempdir_in(&scratch).map_err(Exit::unusable(&scratch))?;
        let (folder, secrets) = (folder.path(), &self.document.secrets);
        // The installer consumes its install-config, so it gets a copy.
        let install_config = secrets.get(secret::INSTALL_CONFIG).unwrap_or_default();
        home::write_private(&folder.join("install-config.yaml"), install_config)?;
        if let Some(login) = self.login(settings).await? {
            home::write_private(&folder.join(LOGIN_FILE), login)?;
        }
        self.create("manifests", folder).await?;
        for (name, text) in secrets.under(secret::MANIFEST_PREFIX) {
            home::write_private(&folder.join("manifests").join(name), text)?;
        }
        self.create("ignition-configs", folder).await?;
        let mut print_stream = Command::new(&self.program);
        let stream = self.output(print_stream.args(["coreos", "print-stream-json"])).await?;
        home::write_private(&folder.join("coreos-stream.json"), stream)?;
        with_bundle(self.document, read_bundle(folder)?)
    }

    /// Without a service principal in the file, the installer uses its own saved sign-in.
    async fn login(&self, settings: &Settings) -> Result<Option<String>> {
        let Some(principal) = &self.config.service_principal else { return Ok(None) };
        let subscription = self.document.cluster.subscription.clone();
        let subscription = subscription.or(settings.subscriptions().into_iter().next());
        let subscription = subscription
            .ok_or_else(|| Problem::new("subscription", "is required", "Pass --subscription."))?;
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
        if let Some(release) = &self.config.release {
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

async fn own_tenant(settings: &Settings) -> Result<String> {
    let seams = Seams::system()?;
    let credential = Credential::new(settings.identity()?, settings.cloud()?, &seams);
    Ok(credential.principal().await?.tenant_id)
}

/// `version` ends its first line with the installer's version, and later gives its release's digest.
fn is_of_release(version: &str, release: &str) -> bool {
    let Some((_, wanted)) = release.rsplit_once(':') else { return false };
    let number =
        version.lines().next().and_then(|line| line.rsplit(' ').next()).unwrap_or_default();
    let is_its_tag = wanted
        .strip_prefix(number)
        .is_some_and(|rest| ["", "-x86_64", "-aarch64", "-multi"].contains(&rest));
    is_its_tag
        || version.split_whitespace().any(|word| word.ends_with(&format!("@sha256:{wanted}")))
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
    fn an_installer_serves_only_its_own_release() {
        let version = "openshift-install 4.20.1\nrelease image quay.io/ocp@sha256:abc\n";
        for (release, serves) in [
            ("quay.io/ocp:4.20.1-x86_64", true),
            ("mirror:5000/ocp@sha256:abc", true),
            ("quay.io/ocp:4.20.10-x86_64", false),
            ("quay.io/ocp@sha256:abd", false),
        ] {
            assert_eq!(is_of_release(version, release), serves, "{release}");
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
