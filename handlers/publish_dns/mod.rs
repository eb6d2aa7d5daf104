//! Writes or withdraws the public records that we own, each on the condition of what was seen.

use touchpaper_engine::{Error, Outcome};
use touchpaper_operations::destroy::Remover;
use touchpaper_operations::dns;
use touchpaper_operations::job::{Job, LATER, SOON};
use touchpaper_plan::Task;

pub async fn run(job: &mut Job<'_>) -> Result<Outcome, Error> {
    if *job.task() == Task::WithdrawDns {
        let Some(mut remover) = Remover::of(job) else { return Ok(Outcome::Skipped) };
        return remover.withdraw_dns().await;
    }
    let records = job.blueprint().dns_records()?;
    for record in &records {
        let Some(data) = dns::data_of(job, record).await? else {
            return Ok(Outcome::wait(LATER, format!("the address for {}", record.name.name)));
        };
        if !dns::publish(job, record, &data).await? {
            return Ok(Outcome::wait(SOON, "a DNS record that someone else is changing"));
        }
    }
    Ok(if records.is_empty() { Outcome::Skipped } else { Outcome::Done })
}
