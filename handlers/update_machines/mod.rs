//! Changes resources in place, because a deployment would erase what others have added to them. It
//! also runs scripts on machines.

mod backup;
mod rules;
mod scale_set;
mod tags;

use touchpaper_engine::{Error, Outcome};
use touchpaper_operations::job::Job;
use touchpaper_operations::scripts;
use touchpaper_plan::Task;

pub async fn run(job: &mut Job<'_>) -> Result<Outcome, Error> {
    match job.task().clone() {
        Task::UpdateSet(update) => scale_set::run(job, &update).await,
        Task::Run(script) => Ok(scripts::run(job, &script).await?.err().unwrap_or(Outcome::Done)),
        Task::Backup(reason) => backup::run(job, reason).await,
        Task::Rules => rules::run(job).await,
        Task::Tag => tags::run(job).await,
        _ => Err(job.misdelivered()),
    }
}
