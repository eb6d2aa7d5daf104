//! What must hold whenever the user looks, and once the faults have stopped. `ledger.rs` checks
//! every write of a record, and `capacity.rs` the time between two looks.

use std::time::Duration;

use touchpaper_blueprint::KUBECONFIG;
use touchpaper_cluster::Overrides;
use touchpaper_engine::{Caller, Record, State};
use touchpaper_operations::requests;

use crate::changes::{Change, Trace};
use crate::faults::Calm;
use crate::inspection::has_condition;
use crate::run::Run;
use crate::subjects::{Distribution, Subject};

/// From the end of the faults. The last is past a tombstone's last sweep.
const SWEEP_HOURS: [u64; 4] = [1, 7, 26, 170];
/// A sweep that starts a deletion looks again at the slow timer's next ticks.
const LOOKS_PER_SWEEP: u32 = 6;
const ASSIGNMENTS: &str = "providers/Microsoft.Authorization/roleAssignments";

impl Run {
    pub async fn check(&mut self) {
        let (sandbox, name) = (self.sandbox(), self.file().name);
        let inits = sandbox.kubeadm_inits();
        let most = 1 + self.clusters.iter().map(|it| it.fresh_starts).sum::<u32>();
        assert!(inits.values().all(|count| *count <= most), "one init per cluster: {inits:?}");
        for deployment in sandbox.read(|world| world.deployment_history()) {
            self.secrecy.expose(deployment.to_string().as_bytes());
        }
        self.inspector.assert_nothing_foreign_changed();
        self.check_capacity();
        let mut ours = self.inspector.of_cluster(name);
        match self.record() {
            Some(record) if record.state() == State::Ready => self.check_ready(&record).await,
            Some(record) if record.state() == State::Stopped => {
                let running = self.inspector.running_machines(name);
                assert!(running.is_empty(), "`stopped` is true: {running:?}");
            }
            // Only a worker that outlived its lease may leave anything for the sweeps.
            None if !self.scheduler.has_stalled => {
                let is_last = self.state().records().next().is_none();
                ours.retain(|[id, ..]| is_last || id.contains(name));
                assert!(ours.is_empty(), "`destroyed` leaves nothing: {ours:?}");
            }
            _ => {}
        }
    }

    async fn check_ready(&mut self, record: &Record) {
        let (file, sandbox) = (self.file().clone(), self.sandbox());
        self.watch_capacity();
        self.check_api(record).await;
        match file.subject.distribution() {
            Distribution::OpenShift => {}
            Distribution::Kubernetes => self.check_kubernetes(),
            Distribution::Dcos => self.check_dcos(),
        }
        let own = self.inspector.of_cluster(file.name);
        let failed = Vec::from_iter(own.iter().filter(|[.., state]| state == "Failed"));
        assert!(failed.is_empty(), "`ready` is true: {failed:?}");
        for grant in &record.applied.grants {
            let id = format!("{}/{ASSIGNMENTS}/{}", grant.scope, grant.name);
            assert!(sandbox.read(|it| it.cloud.get(&id).is_some()), "`ready` is true: no {id}");
        }
        let bound = record.applied.bindings.map_or(0, |it| it.revocations);
        assert_eq!(bound, record.access.revocations, "a revoked user has no rights");
        if self.cluster_mut().has_added_rule.replace(record.uid.clone()).as_ref()
            != Some(&record.uid)
        {
            self.inspector.add_rules(file.name);
        }
        let erased = self.inspector.erased_rules(file.name);
        assert!(erased.is_empty(), "what the cluster has added survives: {erased:?}");
        self.check_shape();
        if !file.edits.is_empty() {
            self.check_traces();
            self.check_plan().await;
        }
    }

    async fn check_api(&self, record: &Record) {
        let file = self.file();
        let is_closed = file.subject == Subject::PrivateKubernetes || file.has(Change::Addresses);
        if is_closed || file.subject.distribution() == Distribution::Dcos {
            return;
        }
        let access = self.observer.engine.open(record, &["access"]).await.unwrap();
        let list = |path| self.inspector.list(access.get(KUBECONFIG).unwrap(), path);
        let ready = list("/api/v1/nodes").iter().filter(|it| has_condition(it, "Ready")).count();
        let count = file.subject.members() + file.count() + usize::from(file.has(Change::Pool));
        assert_eq!(ready, count, "`ready` is true: the nodes that the API shows");
        if file.subject.is_openshift() {
            for operator in list("/apis/config.openshift.io/v1/clusteroperators") {
                assert!(has_condition(&operator, "Available"), "`ready` is true: {operator}");
            }
            let stage = if file.has(Change::Tags) { "tag-second" } else { "tag-first" };
            let mut classes = list("/apis/storage.k8s.io/v1/storageclasses");
            classes.retain(|it| it["parameters"]["tags"].to_string().contains(stage));
            let holds = classes.len() == 2 || self.may_lack_a_repair();
            assert!(holds, "Azure is as the file says: the classes of volumes are {classes:?}");
        }
    }

    fn check_kubernetes(&self) {
        let (file, sandbox) = (self.file(), self.sandbox());
        let nodes = sandbox.kubernetes_nodes();
        let count = |pool: String| nodes.keys().filter(|it| it.starts_with(&pool)).count();
        let wanted = (file.count(), usize::from(file.has(Change::Pool)));
        let found = (count(file.pool()), count(file.second_pool()));
        assert_eq!(found, wanted, "Azure is as the file says: {nodes:?}");
        // The sandbox does not say which cluster these are about.
        if self.clusters.len() == 1 {
            let (members, voters) = (file.subject.members(), sandbox.etcd_voters());
            assert_eq!(voters, [(members, members)], "no member is lost");
            assert_eq!(
                sandbox.member_versions(),
                [vec![file.release(); members]],
                "Azure is as the file says"
            );
            let lacking = sandbox.cloud_provider_errors();
            assert!(lacking.is_empty(), "`ready` is true: the cloud provider says {lacking:?}");
        }
    }

    fn check_dcos(&self) {
        let (file, mut machines) = (self.file(), self.sandbox().dcos_machines());
        let present = self.inspector.machines(file.name);
        machines.retain(|id, _| present.iter().any(|it| it.0.eq_ignore_ascii_case(id)));
        let members = machines.values().filter(|it| it.is_member).count();
        assert_eq!(members, file.subject.members() + file.count(), "`ready` is true: the nodes");
        let wanted = if file.has(Change::Version) { "2.1.1" } else { "2.1.0" };
        for (id, machine) in machines {
            assert_eq!(machine.version.as_deref(), Some(wanted), "Azure is as the file says: {id}");
        }
    }

    /// A stalled worker reports its late write afterwards, which a further fault can prevent.
    fn may_lack_a_repair(&self) -> bool {
        self.scheduler.has_stalled && (self.story.may_fail || !self.scheduler.is_idle())
    }

    fn check_shape(&mut self) {
        let shape = self.inspector.shape(self.file().name);
        let model = self.cluster().model;
        for (kind, count) in model.into_iter().flatten() {
            assert!(shape.get(kind) >= Some(count), "`ready` is true: it lacks one of {kind}");
        }
        let is_exact = self.file().has_first_shape() && self.clusters.len() == 1;
        if let Some(model) = model.filter(|_| is_exact && !self.may_lack_a_repair()) {
            assert_eq!(&shape, model, "it ends as an undisturbed run does");
        }
        self.report.shape.get_or_insert(shape);
    }

    fn check_traces(&self) {
        let (file, lines) = (self.file(), self.sandbox().describe(str::to_owned));
        let own = Vec::from_iter(lines.iter().filter(|line| line.contains(file.name)));
        let mut changes = file.subject.changes();
        changes.retain(|it| file.edits.contains_key(it));
        changes.retain(|it| *it != Change::Tags || !self.may_lack_a_repair());
        for change in changes {
            for Trace { place, off, on } in change.traces(&file.pool()) {
                let (new, old) = if file.has(change) { (on, off) } else { (off, on) };
                let find =
                    |text: &str| own.iter().find(|it| it.contains(&place) && it.contains(text));
                assert!(
                    new.is_empty() || find(&new).is_some(),
                    "Azure is as the file says: no {new}"
                );
                let stale = find(&old).filter(|_| !old.is_empty());
                assert!(stale.is_none(), "Azure is as the file says: {stale:?}");
            }
        }
    }

    async fn check_plan(&self) {
        let text = self.installed_file().await.to_string();
        let overrides = Overrides { name: Some(self.file().name.into()), ..Overrides::default() };
        let caller = Caller::trusted("key");
        let plan = requests::plan(&self.observer, text.as_bytes(), overrides, &caller);
        let Ok(plan) = plan.await else { panic!("a further plan is empty: the file is refused") };
        let found = (plan.changes, plan.steps);
        assert_eq!(found, (Some(Vec::new()), Vec::new()), "a further plan is empty");
    }

    /// Stops the faults, and lets the sweeps find the clusters' names in other hands.
    pub async fn check_the_end(&mut self) {
        // The first tick after a destroy is part of the story, so that it meets faults too.
        self.run_to(self.now() + Duration::from_mins(15)).await;
        self.state().plan = Box::new(Calm);
        let calm_at = self.state().calm_at;
        self.run_to(calm_at).await;
        self.run_until(|it| it.is_idle()).await;
        self.inspector.take_their_names();

        // Some upkeep happens only in the first tick of an hour.
        let hour = self.now().truncate_to_hour() + Duration::from_hours(1);
        let mut left = Vec::new();
        'sweeps: for hours in SWEEP_HOURS {
            for look in 0..LOOKS_PER_SWEEP {
                self.run_to(hour + Duration::from_hours(hours) + Duration::from_mins(5) * look)
                    .await;
                let blobs = self.blobs.list("").await.unwrap().into_iter().map(|blob| blob.name);
                left = blobs
                    .filter(|it| it.starts_with("secrets/") || it.starts_with("clusters/"))
                    .collect();
                left.extend(self.inspector.ours().into_iter().map(|[id, ..]| id));
                if left.is_empty() {
                    break 'sweeps;
                }
            }
        }
        assert!(left.is_empty(), "`destroyed` leaves nothing after the sweeps: {left:?}");
        self.check().await;
        for (cluster, ledger) in self.clusters.iter().zip(&self.state().ledgers) {
            let holds = self.story.may_fail || ledger.counts.failures == cluster.planned_failures;
            assert!(holds, "it ends as an undisturbed run does: an operation has failed");
        }
        if let Some(leak) = self.secrecy.leak() {
            panic!("no secret can be read: {leak}");
        }
    }
}
