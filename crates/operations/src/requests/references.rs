//! Reads a submitted file together with the secrets that it refers to.

use secrecy::ExposeSecret;
use touchpaper_azure::KeyVault;
use touchpaper_cluster::{Document, Failure, Origin, Overrides, Reference, VaultSecret};
use touchpaper_engine::{Caller, Error};

use super::RequestError;
use crate::app::App;
use crate::blocking;
use crate::settings::{ANY_VAULT, names::VAULTS};

/// No vault is called unless the file is otherwise valid, and every reference in it is allowed.
pub async fn read(
    app: &App,
    file: &[u8],
    mut overrides: Overrides,
    caller: &Caller,
) -> Result<Document, RequestError> {
    let document = blocking(|| touchpaper_cluster::read(file, &overrides))?;
    if document.references.is_empty() {
        return Ok(document);
    }
    let (mut wanted, mut problems) = (Vec::new(), Vec::new());
    for reference in &document.references {
        match allowed(app, reference) {
            Ok(secret) => wanted.push((reference, secret)),
            Err(problem) => problems.push(problem),
        }
    }
    if !problems.is_empty() {
        return Err(problems.into());
    }
    crate::borrowing::check_secrets(app, caller, &wanted)?;
    let vaults = KeyVault::new(&app.cloud, app.credential.clone(), &app.seams);
    for (reference, VaultSecret { vault, name, version, .. }) in wanted {
        match vaults.secret(vault, name, version.as_deref()).await.map_err(Error::Azure) {
            Ok(value) => {
                let bytes = value.expose_secret().as_bytes().to_vec();
                overrides.secrets.insert(reference.origin.clone(), bytes);
            }
            Err(error) if error.may_pass() => return Err(error.into()),
            Err(error) => problems.push(unreadable(reference, vault, &error)),
        }
    }
    if !problems.is_empty() {
        return Err(problems.into());
    }
    Ok(blocking(|| touchpaper_cluster::read(file, &overrides))?)
}

fn allowed<'a>(app: &App, reference: &'a Reference) -> Result<&'a VaultSecret, Failure> {
    let Origin::KeyVault(secret) = &reference.origin else {
        let message =
            format!("uses `{}`, which only the command line reads", reference.origin.key());
        return Err(reference.problem(message, "Use `fromKeyVault`, or give the value itself."));
    };
    let suffix = app.cloud.vault_suffix();
    if secret.suffix != suffix {
        let message = format!("refers to a host that is no vault of {}", app.cloud);
        return Err(
            reference.problem(message, format!("Use `https://VAULT.{suffix}/secrets/NAME`."))
        );
    }
    if !app.vaults.iter().any(|listed| listed == ANY_VAULT || *listed == secret.vault) {
        let message = format!("refers to the vault {}, which this app may not use", secret.vault);
        return Err(
            reference.problem(message, format!("Use one of those in its {VAULTS} setting."))
        );
    }
    Ok(secret)
}

fn unreadable(reference: &Reference, vault: &str, error: &Error) -> Failure {
    let advice = match error {
        Error::Azure(error) if error.status == Some(404) => {
            "Check the secret's name and version.".to_owned()
        }
        Error::Azure(error) if error.status == Some(403) => format!(
            "Make Touchpaper's identity a Key Vault Secrets User of {vault}. Check that the \
             secret is enabled, and that the vault's firewall lets Touchpaper in."
        ),
        _ => error.failure().advice,
    };
    let message = format!("cannot be read from the vault {vault}: {}", error.failure().message);
    reference.problem(message, advice)
}
