//! Warns of certificates that end, also when the API cannot be asked for its own.

use time::OffsetDateTime;
use touchpaper_blueprint::kubernetes::CERTIFICATE_LIFE;
use touchpaper_cluster::Distribution;
use touchpaper_engine::{Error, State};
use touchpaper_operations::job::{ACCESS, Job};
use touchpaper_operations::wording;

type Period = (OffsetDateTime, OffsetDateTime);

/// The code and message of each condition. An expired certificate keeps its earlier warning too.
/// `is_well` says that the cluster passes its check, which it could not with an expired one.
pub async fn conditions(
    job: &mut Job<'_>,
    is_well: bool,
) -> Result<Vec<(&'static str, String)>, Error> {
    let served =
        job.served_certificate.as_deref().and_then(touchpaper_blueprint::certificate_period);
    let api = served
        .map(|period| ("The API's certificate", period))
        .or_else(|| Some(("Unless it has been renewed, the API's certificate", last_known(job)?)));
    let ours = touchpaper_blueprint::certificate_periods(&job.open(&[ACCESS]).await?);
    let ours = ours.into_iter().map(|period| ("A certificate in the kubeconfig", period));
    let now = job.app.engine.now();
    let ending = ours.chain(api).filter(|(_, period)| warning_at(*period) < now);
    let Some((which, (_, end))) = ending.min_by_key(|(_, (_, end))| *end) else {
        return Ok(Vec::new());
    };
    let time = wording::time(end);
    let expired = (end <= now && !is_well)
        .then(|| ("CertificateExpired", format!("{which} expired at {time}.")));
    let expiring = ("CertificateExpiring", format!("{which} is valid only until {time}."));
    Ok(expired.into_iter().chain([expiring]).collect())
}

/// The warning comes when a tenth of the certificate's life is left. A fixed number of days would
/// not suit OpenShift, whose certificates last four weeks and are replaced after two.
fn warning_at((start, end): Period) -> OffsetDateTime {
    end - (end - start) / 10
}

/// The API's certificate as it was last seen. If it was not, kubeadm's dates from the last renewal.
fn last_known(job: &Job<'_>) -> Option<Period> {
    let (record, time) = (&job.turn.record, |at| OffsetDateTime::from_unix_timestamp(at).ok());
    let seen = job.applied.api_certificate.and_then(|(start, end)| time(start).zip(time(end)));
    match &record.desired.distribution {
        Distribution::Kubernetes(config) if config.control_plane.is_some() => {}
        // OpenShift renews its own, while it runs and when it is started.
        _ => return seen.filter(|_| record.state() == State::Ready),
    }
    let issued = job.applied.renewed_at.and_then(time).unwrap_or(record.created_at);
    seen.or(Some((issued, issued.saturating_add(CERTIFICATE_LIFE))))
}
