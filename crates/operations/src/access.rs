//! The authority that signs users' certificates, and the step that binds their groups.

use touchpaper_blueprint::access::{self, Signer};
use touchpaper_cluster::Secrets;
use touchpaper_engine::{Error, Record};
use touchpaper_plan::Step;

use crate::app::App;
use crate::job::{AUTHORITY, BOOT};

/// Makes ours when it is first needed. Of two that are made at once, the record takes the first.
pub async fn authority(app: &App, record: &Record, signer: Signer) -> Result<Secrets, Error> {
    let engine = &app.engine;
    if signer == Signer::Cluster {
        return engine.open(record, &[BOOT]).await;
    } else if record.secrets.contains_key(AUTHORITY) {
        return engine.open(record, &[AUTHORITY]).await;
    }
    let made = access::new_authority(engine.now(), &|bytes| app.seams.clock.fill_random(bytes))?;
    let blob = engine.seal(&record.uid, AUTHORITY, &made).await?;
    let enter = |record: &mut Record| {
        *record.secrets.entry(AUTHORITY.to_owned()).or_insert_with(|| blob.clone()) == blob
    };
    let stored = engine.update(&record.desired.name, &record.uid, enter).await?;
    engine.open(&stored.ok_or(Error::Busy("The cluster has gone."))?, &[AUTHORITY]).await
}

/// `None` if the cluster's bindings are as its record has them.
pub fn step(app: &App, record: &Record) -> Option<Step> {
    app.blueprint_of(record).signer()?;
    record.access.bindings_due(record.applied.bindings).map(touchpaper_blueprint::bind)
}
