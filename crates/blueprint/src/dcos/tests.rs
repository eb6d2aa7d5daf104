use std::collections::BTreeSet;

use serde_json::{Value, json};
use time::OffsetDateTime;
use touchpaper_cluster::{Document, Overrides, differences, read};
use touchpaper_plan::{Applied, MasterRelease, Probe, Render, Step, Task};

use super::network;
use crate::json::Lookup;
use crate::*;

const EXAMPLE: &str = include_str!("../../../../examples/dcos/cluster.yaml");
const KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPcgAWPiyzY2L996d/iUWvWkH1NQpUgDb2Bh7pqeUdiD";

/// The example with `PATH=VALUE` flags, and what has been applied.
struct Case {
    document: Document,
    applied: Applied,
    now: OffsetDateTime,
}

impl Case {
    fn new(flags: &str) -> Self {
        let set = flags.split_whitespace().filter_map(|flag| flag.split_once('='));
        let set = set.chain([("sshKey", KEY)]).map(|(path, value)| (path.into(), value.into()));
        let overrides = Overrides { set: set.collect(), ..Overrides::default() };
        Self {
            document: read(EXAMPLE.as_bytes(), &overrides).unwrap(),
            applied: Applied::default(),
            now: OffsetDateTime::from_unix_timestamp(1_790_000_000).unwrap(),
        }
    }

    fn inputs(&self) -> Inputs<'_> {
        Inputs {
            cluster: &self.document.cluster,
            uid: "0123456789abcdef0123456789abcdef",
            applied: &self.applied,
            now: self.now,
        }
    }

    fn deployments(&self, steps: &[Step]) -> Vec<Deployment> {
        let (blueprint, mut secrets) = (of(self.inputs()), self.document.secrets.clone());
        if let Ok(Rendering::Ready(rendered)) =
            blueprint.rendering(Render::BootFiles, &secrets, &|_| ())
        {
            secrets.merge(rendered.boot);
        }
        let deployment = |step: &Step| match &step.task {
            Task::Deploy(deploy) => blueprint.deployment(deploy, &secrets).unwrap(),
            _ => None,
        };
        steps.iter().filter_map(deployment).collect()
    }

    fn installed(&self) -> Vec<Deployment> {
        self.deployments(&plan(self.inputs()))
    }

    /// The steps from a cluster that was installed with `flags`, or the first refusal.
    fn upgrade_from(&mut self, flags: &str) -> Result<Vec<Step>, String> {
        let Document { cluster: before, secrets, .. } = Self::new(flags).document;
        let masters = MasterRelease { series: (2, 2), enterprise: false };
        self.applied.masters = (!flags.contains("state=none")).then_some(masters);
        self.applied.outputs.insert(network::MASTERS_FQDN.to_owned(), "dcos.example".to_owned());
        self.applied.reach(&before, [].into_iter(), 0);
        for change in
            differences((&before, &secrets), (&self.document.cluster, &self.document.secrets))
        {
            effect(self.inputs(), &before, &change)
                .map_err(|why| format!("{}: {why}", change.path))?;
        }
        Ok(plan(self.inputs()))
    }
}

fn names(steps: &[Step]) -> String {
    steps.iter().map(|step| step.name.as_str()).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_state_none_makes_only_the_infrastructure_and_an_upgrade_installs_on_it() {
    let infrastructure = "preflight render network machines";
    assert_eq!(names(&plan(Case::new("state=none").inputs())), infrastructure);
    let rest = names(&Case::new("").upgrade_from("state=none").unwrap());
    assert_eq!(rest, "preflight bootstrap masters quorum agents ready");
    assert_eq!(names(&plan(Case::new("").inputs())), rest.replace("preflight", infrastructure));
}

#[test]
fn an_upgrade_changes_one_machine_at_a_time_and_checks_each_master() {
    let mut case = Case::new("");
    let steps = case.upgrade_from("dcos_version=2.1.0").unwrap();
    let expected = "preflight bootstrap master-0 master-0-health master-1 master-1-health master-2 \
        master-2-health private-agent-0 private-agent-1 public-agent-0 ready";
    assert_eq!(names(&steps), expected);
    let second = &case.deployments(&steps)[2].template;
    assert_eq!(second.items("/resources").len(), 1);
    assert_eq!(second.text("/resources/0/name"), "master-1/dcos");
}

#[test]
fn no_two_operations_share_a_deployment_name() {
    let mut case = Case::new("admin_ips=198.51.100.0/24");
    let mut all = case.installed();
    for _ in 0..2 {
        let steps = case.upgrade_from("").unwrap();
        assert_eq!(steps[1].name, "rules");
        all.extend(case.deployments(&steps));
        case.now += time::Duration::MINUTE;
    }
    let distinct: BTreeSet<_> = all.iter().map(|deployment| &deployment.name).collect();
    assert_eq!(distinct.len(), all.len());
}

#[test]
fn changes_that_an_upgrade_cannot_make_are_refused_by_name() {
    let cases = [
        ("num_masters=5", "masters"),
        ("region=westus", "region"),
        ("state=none", "`none`"),
        ("dcos_version=2.1.2", "earlier"),
        ("dcos_master_discovery=static", "discovery"),
        ("dcos_exhibitor_azure_prefix=other", "Exhibitor"),
        ("subnet_range=10.9.0.0/16", "network"),
    ];
    for (flags, expected) in cases {
        let refusal = Case::new(flags).upgrade_from("").expect_err(flags);
        assert!(refusal.contains(expected), "{flags}: {refusal}");
    }
}

#[test]
fn only_the_public_agents_are_open_to_everyone() {
    let openings = |flags| {
        let template = Case::new(flags).installed().remove(0).template;
        let opening = |rule: &Value| {
            let at = |name| rule.at(&format!("/properties/{name}")).clone();
            json!([
                at("sourceAddressPrefixes"),
                at("destinationAddressPrefix"),
                at("destinationPortRange")
            ])
        };
        template
            .items("/resources/0/properties/securityRules")
            .iter()
            .map(opening)
            .collect::<Value>()
    };
    let public = [json!([null, "10.32.0.64/26", "80"]), json!([null, "10.32.0.64/26", "443"])];
    assert_eq!(openings("admin_ips= bootstrap_public_ip=true"), json!(public));
    let admins = ["203.0.113.0/24"];
    let expected = json!([
        [admins, "10.32.0.16/28", "80"],
        [admins, "10.32.0.16/28", "443"],
        [admins, "10.32.0.10/32", "22"],
    ]);
    assert_eq!(openings("bootstrap_public_ip=true num_public_agents=0"), expected);
}

#[test]
fn a_secret_changes_nothing_but_the_bootstrap_commands_secure_parameters() {
    let with = |secret| {
        let flags = format!(
            "dcos_license_key_contents={secret} custom_dcos_download_path=https://a.example/{secret}"
        );
        Case::new(&flags).installed()
    };
    for (one, other) in with("one").iter().zip(with("other")) {
        assert_eq!(one.template, other.template);
        assert_eq!(one.parameters != other.parameters, one.name.ends_with("-bootstrap"));
    }
}

#[test]
fn the_largest_cluster_with_the_longest_name_stays_within_azures_limits() {
    let name = format!("a.{}", "b".repeat(52));
    let flags = format!("name={name} num_masters=9 num_private_agents=200 num_public_agents=50");
    for Deployment { template, name, .. } in Case::new(&flags).installed() {
        let resources = template.items("/resources");
        assert!(name.len() <= 64 && resources.len() <= 800 && template.to_string().len() < 4 << 20);
        for label in resources.iter().map(|it| it.text("/properties/dnsSettings/domainNameLabel")) {
            assert!(label.len() <= 63 && !label.contains('.'), "{label}");
        }
    }
}

#[test]
fn ready_needs_the_wanted_version_and_every_master_serving() {
    let case = Case::new("");
    let awaited = |version: &str, states: &[&str], mesos: &str| {
        let members: Value =
            states.iter().map(|it| json!({ "hostname": "m", "description": it })).collect();
        let body = format!(
            "version={}\nexhibitor={members}\nmesos={mesos}\n",
            json!({ "version": version })
        );
        match of(case.inputs()).judge(
            &Probe::Master("master-0".to_owned()),
            &[Answer { status: 200, body }],
            &Default::default(),
        ) {
            Verdict::NotYet(reason) => reason,
            Verdict::Complete { .. } => "nothing".to_owned(),
        }
    };
    assert_eq!(awaited("2.2.1", &["serving"; 3], "active"), "nothing");
    assert!(awaited("", &[], "").contains("to answer"));
    assert!(awaited("2.1.0", &["serving"; 3], "active").contains("2.2.1, not 2.1.0"));
    assert!(awaited("2.2.1", &["serving"; 2], "active").contains("3 masters serving (2 do)"));
    assert!(awaited("2.2.1", &["serving", "down", "serving"], "active").contains("m is down"));
    assert!(awaited("2.2.1", &["serving"; 3], "activating").contains("Mesos"));
}
