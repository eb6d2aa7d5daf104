//! Remembers which cloud a folder's clusters are in, so that a command without a file finds them.

use std::path::Path;

use touchpaper_azure::Cloud;
use touchpaper_operations::{App, Settings, setting};

use super::Options;
use crate::exit::{Exit, Result};
use crate::home;

const FILE: &str = "cloud";

/// Without a setting or a file that names a cloud, the last one holds.
pub fn recall(folder: &Path, settings: &mut Settings) -> Result {
    if settings.get(setting::CLOUD).is_none()
        && let Some(last) = last(folder)?
    {
        settings.insert(setting::CLOUD, last);
    }
    Ok(())
}

fn last(folder: &Path) -> Result<Option<String>> {
    let path = folder.join(FILE);
    let Some(text) = home::read(&path)? else { return Ok(None) };
    let cloud = Cloud::parse(text.trim()).ok_or_else(|| {
        let message = format!("{} is damaged: it does not name a cloud.", path.display());
        let advice = format!("Run one command with {} set to its cloud.", setting::CLOUD);
        Exit::failed("StateDamaged", message, advice)
    })?;
    Ok(Some(cloud.to_string()))
}

/// Real clusters would be looked for in the wrong cloud. The sandbox's clouds are all one world.
pub async fn remember(options: &Options, settings: &Settings, app: &App) -> Result {
    let wanted = settings.cloud()?.to_string();
    if last(&options.folder).is_ok_and(|last| last.as_ref() == Some(&wanted)) {
        return Ok(());
    }
    if !options.simulated
        && let Some(held) = cloud_of_clusters(app).await?.filter(|held| *held != wanted)
    {
        let folder = options.folder.display();
        let message = format!("{folder} holds clusters in {held}, not {wanted}.");
        let advice = format!(
            "For those, set {} to {held}. Give each cloud its own TOUCHPAPER_HOME.",
            setting::CLOUD
        );
        return Err(Exit::bad_input("OtherCloud", message, advice));
    }
    home::write_private(&options.folder.join(FILE), wanted)
}

/// The records say it, even where the file has been lost.
async fn cloud_of_clusters(app: &App) -> Result<Option<String>> {
    app.prepare().await?;
    let store = &app.engine.store;
    let Some(first) = store.summaries().await?.into_iter().next() else { return Ok(None) };
    Ok(store.read(&first.name).await?.map(|stored| stored.record.desired.home().to_string()))
}
