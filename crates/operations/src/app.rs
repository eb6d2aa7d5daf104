//! The clients that every function shares, built once from the settings.

use tokio::sync::OnceCell;
use touchpaper_azure::{
    Ability, Arm, BlobAuth, Bus, Cloud, Container, Credential, Identity, ResourceId, Seams,
    Webhook, blob_url,
};
use touchpaper_blueprint::{BlobName, Blueprint, Inputs, Login};
use touchpaper_cluster::{Allowances, Cluster, Failure};
use touchpaper_engine::{Engine, Error, Keys, Record};
use touchpaper_plan::Applied;

use crate::bounds::Subscriptions;
use crate::settings::{Settings, SignIn, names::*};
use crate::{cost, preflight};

pub const RECORDS_CONTAINER: &str = "touchpaper";
const BACKUP_CONTAINER: &str = "touchpaper-backup";

pub struct App {
    pub engine: Engine,
    /// Where records and sealed secrets are copied to.
    pub backup: Option<Container>,
    pub cloud: Cloud,
    pub credential: Credential,
    pub arm: Arm,
    pub seams: Seams,
    pub subscriptions: Subscriptions,
    /// The names of those that files may refer to, in lower case.
    pub vaults: Vec<String>,
    pub sign_in: SignIn,
    pub allowances: Allowances,
    pub webhook: Option<Webhook>,
    pub(crate) preflight: preflight::Cache,
    pub(crate) prices: cost::Cache,
    prepared: OnceCell<()>,
}

impl App {
    /// Calls nothing, and names every setting that is missing or bad.
    pub fn new(settings: &Settings, seams: Seams) -> Result<Self, Vec<Failure>> {
        Self::with_keys(settings, settings.keys(), seams)
    }

    /// The same, with sealing keys that do not come from the settings.
    pub fn with_keys(
        settings: &Settings,
        keys: Result<Keys, Failure>,
        seams: Seams,
    ) -> Result<Self, Vec<Failure>> {
        let mut problems = Vec::new();
        let cloud = noted(settings.cloud(), &mut problems).unwrap_or_default();
        let identity = noted(settings.identity(), &mut problems);
        let keys = noted(keys, &mut problems);
        // A placeholder lets the remaining settings be checked too. It is never used.
        let identity = identity.unwrap_or(Identity::AzureCli { tenant_id: None });
        let credential = Credential::new(identity, &cloud, &seams);
        let records = noted(records(settings, &cloud, &credential, &seams), &mut problems);
        let backup = noted(backup(settings, &cloud, &credential, &seams), &mut problems).flatten();
        let bus = noted(bus(settings, &credential, &seams), &mut problems);
        let sign_in = noted(settings.sign_in(), &mut problems);
        let limits = settings.limits().map_err(|found| problems.extend(found)).unwrap_or_default();
        let allowances =
            settings.allowances().map_err(|found| problems.extend(found)).unwrap_or_default();
        let webhook = noted(settings.webhook(), &mut problems).flatten();
        match (records, bus, keys, sign_in) {
            (Some(records), Some(bus), Some(keys), Some(sign_in)) if problems.is_empty() => {
                let mut engine = Engine::new(records, bus, keys, seams.clock.clone());
                engine.limits = limits;
                Ok(Self {
                    engine,
                    prices: cost::Cache::default(),
                    arm: Arm::new(&cloud, credential.clone(), &seams),
                    subscriptions: Subscriptions {
                        allowed: settings.subscriptions(),
                        own_identity: settings.get(IDENTITY_ID).map(str::to_lowercase),
                    },
                    vaults: settings.vaults(),
                    sign_in,
                    allowances,
                    webhook,
                    preflight: preflight::Cache::default(),
                    prepared: OnceCell::new(),
                    backup,
                    cloud,
                    credential,
                    seams,
                })
            }
            _ => Err(problems),
        }
    }

    /// Makes the records' container on first use, since the host allows a start only 30 seconds.
    pub async fn prepare(&self) -> Result<(), Error> {
        self.prepared.get_or_try_init(|| self.engine.store.prepare()).await.copied()
    }

    pub fn inputs<'a>(
        &self,
        cluster: &'a Cluster,
        uid: &'a str,
        applied: &'a Applied,
    ) -> Inputs<'a> {
        Inputs { cluster, uid, applied, now: self.engine.now() }
    }

    pub fn blueprint<'a>(
        &self,
        cluster: &'a Cluster,
        uid: &'a str,
        applied: &'a Applied,
    ) -> Box<dyn Blueprint + 'a> {
        touchpaper_blueprint::of(self.inputs(cluster, uid, applied))
    }

    pub fn blueprint_of<'a>(&self, record: &'a Record) -> Box<dyn Blueprint + 'a> {
        self.blueprint(&record.desired, &record.uid, &record.applied)
    }

    /// The container of a blob in one of a cluster's own storage accounts. Where those take no
    /// token, no template can make it, so this does.
    pub async fn container_of(&self, blob: &BlobName) -> touchpaper_azure::Result<Container> {
        if self.cloud.has(Ability::StorageTokens) {
            return self.container_with(blob, BlobAuth::Token(self.credential.clone()));
        }
        let container = self.container_by_key(blob).await?;
        container.create().await.map(|()| container)
    }

    pub async fn container_by_key(&self, blob: &BlobName) -> touchpaper_azure::Result<Container> {
        let id = ResourceId::new(&blob.group_id)
            .resource("Microsoft.Storage/storageAccounts", &blob.account);
        let key = self.arm.storage_key(&id).await?;
        self.container_with(blob, BlobAuth::SharedKey { account: blob.account.clone(), key })
    }

    fn container_with(
        &self,
        blob: &BlobName,
        auth: BlobAuth,
    ) -> touchpaper_azure::Result<Container> {
        let url = blob_url(&self.cloud, &blob.account)?;
        Ok(Container::new(&url, &blob.container, auth, &self.seams)?.in_cloud(&self.cloud))
    }

    /// Signs in as a cluster's own principal.
    pub fn credential_of(&self, login: &Login, our_tenant: &str) -> Credential {
        let tenant_id = login.tenant_id.clone().unwrap_or_else(|| our_tenant.to_owned());
        let (client_id, secret) = (login.client_id.clone(), login.client_secret.clone().into());
        let identity = match login.has_certificate {
            true => Identity::ClientCertificate { tenant_id, client_id, pem: secret },
            false => Identity::ClientSecret { tenant_id, client_id, secret },
        };
        Credential::new(identity, &self.cloud, &self.seams)
    }
}

fn noted<T>(result: Result<T, Failure>, problems: &mut Vec<Failure>) -> Option<T> {
    result.map_err(|problem| problems.push(problem)).ok()
}

/// As in the Functions host, a connection string wins over the settings for an identity.
fn records(
    settings: &Settings,
    cloud: &Cloud,
    credential: &Credential,
    seams: &Seams,
) -> Result<Container, Failure> {
    let advice =
        format!("Set {STORAGE_ACCOUNT} or {STORAGE_URL}, or a connection string in {STORAGE}.");
    let bad = |name: &str, message: &str| Failure::invalid(name, message, &advice);
    let (name, url) = match [STORAGE, STORAGE_URL, STORAGE_ACCOUNT].map(|name| settings.get(name)) {
        [Some(connection), ..] => {
            return Container::from_connection_string(connection, RECORDS_CONTAINER, seams)
                .map(|it| it.in_cloud(cloud))
                .map_err(|error| bad(STORAGE, error.message()));
        }
        [_, Some(url), _] => (STORAGE_URL, url.parse().ok()),
        [_, _, Some(account)] => (STORAGE_ACCOUNT, blob_url(cloud, account).ok()),
        _ => return Err(bad(STORAGE_ACCOUNT, "It is not set.")),
    };
    let url = url.ok_or_else(|| bad(name, "It does not name a storage account."))?;
    Container::new(&url, RECORDS_CONTAINER, BlobAuth::Token(credential.clone()), seams)
        .map(|it| it.in_cloud(cloud))
        .map_err(|error| bad(name, error.message()))
}

fn backup(
    settings: &Settings,
    cloud: &Cloud,
    credential: &Credential,
    seams: &Seams,
) -> Result<Option<Container>, Failure> {
    let container = settings.get(BACKUP).map(|place| match place.parse() {
        Ok(url) => {
            Container::new(&url, BACKUP_CONTAINER, BlobAuth::Token(credential.clone()), seams)
        }
        Err(_) => Container::from_connection_string(place, BACKUP_CONTAINER, seams),
    });
    let advice = "Give a storage account's blob endpoint, or its connection string.";
    let container = container.map(|made| made.map(|it| it.in_cloud(cloud)));
    container.transpose().map_err(|error| Failure::invalid(BACKUP, error.message(), advice))
}

fn bus(settings: &Settings, credential: &Credential, seams: &Seams) -> Result<Bus, Failure> {
    let advice = format!("Set {BUS_NAMESPACE}, or a connection string in {BUS}.");
    let (name, bus) = match [BUS, BUS_NAMESPACE].map(|name| settings.get(name)) {
        [Some(connection), _] => (BUS, Bus::from_connection_string(connection, seams)),
        [_, Some(host)] => (BUS_NAMESPACE, Bus::with_credential(host, credential.clone(), seams)),
        _ => return Err(Failure::invalid(BUS_NAMESPACE, "It is not set.", advice)),
    };
    bus.map_err(|error| Failure::invalid(name, error.message(), advice))
}
