//! `touchpaper render FILE --out DIR`

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;
use touchpaper_azure::{Clock, Seams, SystemClock};
use touchpaper_blueprint::preview;
use touchpaper_cluster::openshift::secret;
use touchpaper_cluster::{Choice, Distribution, Document};
use touchpaper_operations::{App, NO_UID, Subject, setting};
use touchpaper_plan::Applied;
use touchpaper_sandbox::{Login, Sandbox};

use crate::cli::Common;
use crate::exit::{Exit, Result};
use crate::file::{FileArgs, with_bundle};
use crate::installer::{self, Installer};
use crate::simulated::{self, FastClock, InMemory};
use crate::{home, show};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    file: FileArgs,
    /// The folder to write to. Boot files and parameters hold secrets
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub async fn run(args: &Args, common: &Common) -> Result {
    let document = args.file.read(common.sandbox)?;
    if let Some(reference) = document.references.first() {
        let advice = "Use `fromFile` or `fromEnv`, as in `--set PATH.fromEnv=VARIABLE`.";
        return Err(reference
            .problem("is in Key Vault, which `render` does not read", advice)
            .into());
    }
    let clock: Arc<dyn Clock> = match common.sandbox {
        true => Arc::new(FastClock::open(&home::state(true)?)?),
        false => Arc::new(SystemClock),
    };
    let (document, applied) = match common.sandbox {
        true => ask_the_sandbox(document, clock.clone()).await?,
        false if needs_bundle(&document) => {
            let installer = Installer::find(&document).await?.ok_or_else(bundle_needed)?;
            let settings = common.for_file(&document).settings();
            (
                installer.render(&settings, &installer.first_choices()).await?,
                preview::placeholder_ids(),
            )
        }
        false => (document, preview::placeholder_ids()),
    };
    let inputs = touchpaper_blueprint::Inputs {
        cluster: &document.cluster,
        uid: NO_UID,
        applied: &applied,
        now: clock.now(),
    };
    let preview = preview::install(inputs, &document.secrets, &|bytes| clock.fill_random(bytes))
        .map_err(Exit::BadInput)?;

    let files = preview.files();
    for (path, text) in &files {
        home::write_private(&args.out.join(path), text)?;
    }
    preview.notice.iter().for_each(show::note);
    show::note("Addresses, identities and signed URLs that only Azure can give are placeholders.");
    let paths: Vec<_> = files.keys().map(|path| args.out.join(path)).collect();
    match common.json {
        true => show::json(&json!({"files": paths, "simulated": common.sandbox})),
        false => paths.iter().for_each(|path| show::text(path.display())),
    }
    Ok(())
}

fn bundle_needed() -> Exit {
    let advice = "Pass --bundle DIR, put the release's openshift-install on PATH, or pass --sandbox \
                  for a stand-in.";
    Exit::bad_input("BundleNeeded", "OpenShift's templates are built from a bundle.", advice)
}

fn needs_bundle(document: &Document) -> bool {
    matches!(&document.cluster.distribution, Distribution::OpenShift(config) if !config.has_bundle)
}

/// Runs preflight in a sandbox of its own, so that no installed cluster is in the way.
async fn ask_the_sandbox(
    mut document: Document,
    clock: Arc<dyn Clock>,
) -> Result<(Document, Applied)> {
    show::note(simulated::NOTICE);
    let world = InMemory::new(clock.clone(), None).map_err(|error| {
        Exit::failed("SandboxFailed", error.to_string(), "Report this as a bug.")
    })?;
    simulated::provide(&world.sandbox, &document);
    if simulated::stamp::lacks_bundle(&document) {
        document =
            simulated::stamp::with_bundle(&world.sandbox, &document).ok_or_else(bundle_needed)?;
        simulated::provide(&world.sandbox, &document);
    }
    let (mut settings, sandbox) = (world.settings.clone(), world.sandbox.clone());
    settings.insert(setting::CLOUD, document.cluster.home().to_string());
    let app = App::new(&settings, Seams { transport: Arc::new(world), clock })?;
    let nothing = Applied::default();
    let steps = touchpaper_blueprint::plan(app.inputs(&document.cluster, NO_UID, &nothing));
    let subject = Subject {
        app: &app,
        cluster: &document.cluster,
        uid: NO_UID,
        applied: &nothing,
        steps: &steps,
    };
    let choices = subject.choose(&document.secrets).await?;
    if let Some(files) = stand_in_bundle(&sandbox, &document, &choices) {
        let files = files.map_err(|message| {
            Exit::bad_input("InstallerFailed", message, "Correct the install-config.")
        })?;
        document = with_bundle(&document, files)?;
    } else {
        document.cluster = document.cluster.with_choices(&choices);
    }
    let applied = Subject {
        app: &app,
        cluster: &document.cluster,
        uid: NO_UID,
        applied: &nothing,
        steps: &steps,
    }
    .check(&document.secrets)
    .await?;
    Ok((document, applied))
}

/// `None` if the cluster needs none.
fn stand_in_bundle(
    sandbox: &Sandbox,
    document: &Document,
    choices: &[Choice],
) -> Option<Result<std::collections::BTreeMap<String, String>, String>> {
    let Distribution::OpenShift(config) = &document.cluster.distribution else { return None };
    let login = config.service_principal.as_ref().zip(document.secrets.get(secret::CLIENT_SECRET));
    let login = login.map(|(principal, secret)| Login {
        client_id: principal.client_id.clone(),
        client_secret: secret.to_owned(),
        object_id: String::new(),
    });
    let install_config = installer::install_config(document, choices)?;
    let release = config.release.as_deref().unwrap_or(Sandbox::RELEASE);
    let subscription = document.cluster.subscription.as_deref()?;
    (!config.has_bundle)
        .then(|| sandbox.stand_in_bundle(&install_config, release, subscription, login.as_ref()))
}
