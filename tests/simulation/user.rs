//! The user: goes through the acts of a story, waits for each, and retries what the faults broke.

use std::time::Duration;

use time::OffsetDateTime;
use touchpaper_azure::Error;
use touchpaper_cluster::Failure;
use touchpaper_engine::{Kind, Record, State};
use touchpaper_sandbox::arm;

use crate::faults::Refusal;
use crate::run::{PATIENCE, Run};
use crate::story::{Act, Obstacle, Operation};
use crate::subjects::{Distribution, Subject};

/// OpenShift's signed addresses last an hour, and its first certificates a day.
const BOOT_FILES_LAST: Duration = Duration::from_hours(1);

/// An operation whose end the user has not seen yet.
#[derive(Clone, Copy)]
pub struct Awaited {
    goal: State,
    /// How many faults there had been when it was asked for.
    faults: usize,
    asked_at: OffsetDateTime,
}

impl Run {
    pub async fn act_out(&mut self) {
        let (acts, round, mut index) = (self.story.acts.clone(), self.story.round.clone(), 0);
        while let Some(&act) = acts.get(index) {
            let (now, name) = (self.now(), self.file().name);
            self.state().note(now, format_args!("USER {name} {act:?}"));
            self.state().plan.begin(index);
            let installs = |act: &Act| {
                let (Act::Finish(it) | Act::Interrupt(it, _)) = act else { return false };
                *it == Operation::Install
            };
            let ends = matches!(act, Act::Finish(Operation::Destroy) | Act::Expire);
            // An install needs the user's group to be empty.
            let is_last = ends && !acts[index..].iter().any(installs);
            if is_last && self.file().subject == Subject::BundleInUsersGroup {
                self.inspector.move_in(&self.file().users_group());
            }
            self.act(act).await;
            index += 1;
            if index == round.end && !round.is_empty() && self.state().plan.wants_another_round() {
                index = round.start;
            }
        }
        self.state().plan.begin(index);
        self.check_the_end().await;
    }

    async fn act(&mut self, act: Act) {
        let is_abandoned = self.cluster().is_abandoned;
        match act {
            Act::TurnTo(cluster) => return self.at = cluster,
            Act::Finish(operation) | Act::Interrupt(operation, _) | Act::Fail(operation, _)
                if is_abandoned && operation != Operation::Destroy => {}
            Act::Finish(operation) => {
                self.begin(operation).await;
                self.see_through().await;
            }
            Act::Interrupt(operation, moments) => {
                let at = self.at;
                self.state().ledgers[at].moments.clear();
                self.begin(operation).await;
                self.run_until(|it| {
                    let ledger = &it.wire.state().ledgers[at];
                    ledger.moments.len() >= moments || ledger.state().is_settled()
                })
                .await;
                self.report.outran_the_story |= self.cluster_state().is_settled();
            }
            Act::Await => self.see_through().await,
            Act::Fail(operation, obstacle) => self.fail(operation, obstacle).await,
            Act::InstallAndDestroyAtOnce => {
                self.expect(State::Destroyed);
                self.cluster_mut().file.edits.clear();
                self.queue_at_once(&[Operation::Install, Operation::Destroy]).await;
                self.see_through().await;
            }
            Act::Rest(span) => {
                let has_failed = self.has_failed();
                self.run_to(self.now() + span).await;
                // The repair of a late write may begin in a rest, and must then succeed.
                if let Some(record) = self.record().filter(|_| !has_failed) {
                    let is_off = record.operation.kind == Kind::Stop;
                    let goal = if is_off { State::Stopped } else { State::Ready };
                    self.cluster_mut().awaited =
                        Some(Awaited { goal, faults: 0, asked_at: self.now() });
                    self.see_through().await;
                }
            }
            Act::LoseWorker => self.lose_worker().await,
            Act::AgeCertificates => self.age_certificates().await,
            Act::Expire => {
                self.expect_losses(Operation::Destroy);
                self.expect(State::Destroyed);
                while let Some(record) = self.record().filter(|it| !it.is_destroy_requested()) {
                    let expiry = record.expires_at.unwrap();
                    self.run_to(expiry.max(self.now()) + Duration::from_mins(5)).await;
                    let calm_at = self.state().calm_at.max(expiry);
                    assert!(self.now() < calm_at + PATIENCE, "everything settles: no expiry");
                }
                self.see_through().await;
            }
        }
        self.check().await;
    }

    async fn begin(&mut self, operation: Operation) {
        let cluster = self.cluster_mut();
        if operation == Operation::Install {
            cluster.file.edits.clear();
        }
        if let Some(change) = operation.change() {
            cluster.file.edit(change);
        }
        cluster.is_abandoned = false;
        self.expect_losses(operation);
        self.expect(operation.goal());
        self.ask(operation).await;
        if operation == Operation::Install {
            self.watch_members();
        }
    }

    async fn lose_worker(&mut self) {
        self.expect_losses(Operation::RepairWorker);
        let (sandbox, pool) = (self.sandbox(), self.file().pool());
        let mut machines = self.inspector.machines(self.file().name).into_iter();
        let dead = sandbox
            .break_machine(&machines.find(|it| it.0.contains(&format!("/{pool}-"))).unwrap().0);
        let count = self.file().count();
        self.await_upkeep(|_| {
            let ready = sandbox.node_counts(&pool).unwrap().last().unwrap().ready;
            ready == count && !sandbox.kubernetes_nodes().contains_key(&dead)
        })
        .await;
    }

    async fn age_certificates(&mut self) {
        self.await_upkeep(|_| true).await;
        let (store, now) = (&self.observer.engine.store, self.now());
        let mut stored = store.read(self.file().name).await.unwrap().unwrap();
        let issued = Some((now - time::Duration::days(364)).unix_timestamp());
        stored.record.applied.renewed_at = issued;
        store.write(&stored.record, Some(&stored.etag), now).await.unwrap().unwrap();
        self.state().ledgers[self.at].record = Some(stored.record);
        self.await_upkeep(|record| record.applied.renewed_at > issued).await;
    }

    /// Until nothing runs, and the record and the cluster are as wanted.
    async fn await_upkeep(&mut self, is_done: impl Fn(&Record) -> bool) {
        let start = self.now();
        while !self.record().is_some_and(|it| it.due(self.now()).is_none() && is_done(&it)) {
            let calm_at = self.state().calm_at.max(start);
            assert!(self.now() < calm_at + PATIENCE, "everything settles: no upkeep");
            self.run_to(self.now() + Duration::from_mins(5)).await;
        }
    }

    /// A fault in the operation that this one follows excuses a failure too.
    fn expect(&mut self, goal: State) {
        let new = Awaited { goal, faults: self.state().faults, asked_at: self.now() };
        let awaited = &mut self.cluster_mut().awaited;
        *awaited = Some(Awaited { goal, ..awaited.unwrap_or(new) });
    }

    async fn fail(&mut self, operation: Operation, obstacle: Obstacle) {
        let (file, sandbox) = (self.file().clone(), self.sandbox());
        let machines = ["virtualMachines", "virtualMachineScaleSets/virtualMachines"];
        let machines = machines.map(|kind| format!("Microsoft.Compute/{kind}"));
        let (kinds, part) = match (obstacle, file.subject.distribution()) {
            (Obstacle::Network, _) => {
                (&["Microsoft.Network/loadBalancers".to_owned()][..], "".into())
            }
            (Obstacle::ControlPlane, Distribution::Kubernetes) => {
                (&machines[..], "/control-plane-".to_owned())
            }
            (Obstacle::ControlPlane, _) => (&machines[..], "master-".to_owned()),
            (Obstacle::Pool, _) if operation == Operation::Install => {
                (&machines[..], format!("/{}-", file.pool()))
            }
            (Obstacle::Pool, _) => (&machines[..], format!("/{}-g", file.pool())),
        };
        let fault = arm::Fault::conflict("QuotaExceeded", "The simulation refuses.");
        let failures = kinds.iter().map(|kind| arm::Failure {
            id_contains: part.clone(),
            ..arm::Failure::of(kind, fault.clone())
        });
        sandbox.change(|world| world.cloud.trouble.failures.extend(failures));
        self.begin(operation).await;
        self.run_until_settled().await;
        assert!(self.has_failed(), "{obstacle:?} does not fail {operation:?}");
        sandbox.change(|world| world.cloud.trouble.failures.clear());
        self.cluster_mut().planned_failures += 1;
    }

    async fn see_through(&mut self) {
        while let Some(awaited) = self.cluster_mut().awaited.take() {
            self.run_until_settled().await;
            let record = self.record();
            let Some((record, failure)) = record.as_ref().and_then(|it| Some((it, it.failure()?)))
            else {
                let state = self.cluster_state();
                return assert_eq!(state, awaited.goal, "it ends as an undisturbed run does");
            };
            let may_have_expired = self.file().subject.is_openshift()
                && record.unfinished().is_some_and(|it| it.kind == Kind::Install)
                && self.now() > record.created_at + BOOT_FILES_LAST;
            let is_excused = self.is_excused(failure, awaited);
            if self.story.may_fail && may_have_expired && !is_excused {
                self.report.abandoned += 1;
                self.cluster_mut().is_abandoned = true;
                return;
            }
            assert!(is_excused, "it ends as an undisturbed run does: {failure:?}");

            let calm_at = self.state().calm_at;
            self.run_to(calm_at).await;
            self.expect(awaited.goal);
            self.report.retries += 1;
            // After an outage of a day, a failed install is being stopped.
            let at = self.at;
            self.run_until(|it| it.wire.state().ledgers[at].state() != State::Stopping).await;
            // A file whose bundle has grown too old is refused, and only a retry gets as far as preflight.
            let is_stale = self.file().subject.has_bundle()
                && self.now() > record.created_at + BOOT_FILES_LAST;
            let applies = self.story.seed % 2 == 1 && record.unfinished().is_some() && !is_stale;
            match awaited.goal {
                _ if !self.has_failed() => {}
                State::Destroyed => self.ask(Operation::Destroy).await,
                _ if applies => self.ask(Operation::ApplyAgain).await,
                _ => self.ask(Operation::Retry).await,
            }
        }
    }

    fn has_failed(&self) -> bool {
        self.record().is_some_and(|it: Record| it.failure().is_some() || it.suspended.is_some())
    }

    /// A failure must come of a fault since the user last asked, and name it or the time it cost.
    fn is_excused(&self, failure: &Failure, awaited: Awaited) -> bool {
        let state = self.state();
        let mut codes = Refusal::ALL.map(Refusal::code).to_vec();
        codes.extend(["DeadlineExceeded", "WorkerDied", Error::UNREACHABLE]);
        let text = format!("{failure:?}");
        self.story.may_fail
            && (state.faults > awaited.faults || state.calm_at > awaited.asked_at)
            && codes.iter().any(|code| text.contains(code))
    }
}
