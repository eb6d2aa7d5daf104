//! A cluster's file, as its user last wrote it.

use std::collections::BTreeMap;

use touchpaper::simulated;
use touchpaper_cluster::openshift::secret;
use touchpaper_cluster::{Document, Overrides};
use touchpaper_sandbox::Sandbox;

use crate::changes::{CLIENT_SECRETS, Change};
use crate::subjects::{Distribution, STAMP, Subject};

/// Every cluster that has a service principal has this one, or else that of the bundles.
const CLIENT_ID: &str = "5a4db0c5-0000-4000-8000-000000000007";
const BUNDLES_PRINCIPAL: &str = "bundles";
/// Enough for a step to outlast the leases of four dead workers.
const LONG_TIMEOUTS: [(&str, &str); 4] = [
    ("timeouts.preflight", "30m"),
    ("timeouts.render", "1h"),
    ("timeouts.roles", "30m"),
    ("timeouts.dns", "30m"),
];

const RELEASES: [&str; 3] = ["1.34.3", "1.35.4", "1.36.4"];

pub type Bundle = BTreeMap<String, String>;

#[derive(Clone)]
pub struct File {
    pub subject: Subject,
    pub name: &'static str,
    pub has_long_timeouts: bool,
    /// How often each change has been made since the install.
    pub edits: BTreeMap<Change, usize>,
}

impl File {
    pub fn edit(&mut self, change: Change) {
        *self.edits.entry(change).or_default() += 1;
    }

    pub fn has(&self, change: Change) -> bool {
        self.edits.get(&change).is_some_and(|count| count % 2 == 1)
    }

    /// Whether it asks for the same kinds and numbers of resources as the first file did.
    pub fn has_first_shape(&self) -> bool {
        self.count() == self.first_count()
            && !self.edits.keys().any(|it| it.adds_resources() && self.has(*it))
    }

    /// The sandbox knows a node only by its name, so no two clusters' pools share one.
    pub fn pool(&self) -> String {
        match self.subject.distribution() {
            Distribution::OpenShift => "worker".to_owned(),
            Distribution::Kubernetes => format!("{}a", self.name),
            Distribution::Dcos => "private-agents".to_owned(),
        }
    }

    pub fn second_pool(&self) -> String {
        format!("{}b", self.name)
    }

    pub fn users_group(&self) -> String {
        format!("{}-mine", self.name)
    }

    /// Of the first pool.
    pub fn count(&self) -> usize {
        self.first_count()
            + match self.subject.distribution() {
                Distribution::Dcos => self.edits.get(&Change::Count).copied().unwrap_or_default(),
                _ => usize::from(self.has(Change::Count)),
            }
    }

    /// Of Kubernetes.
    pub fn release(&self) -> &'static str {
        RELEASES[self.edits.get(&Change::Release).copied().unwrap_or_default()]
    }

    fn first_count(&self) -> usize {
        match self.subject {
            Subject::Kubernetes => 2,
            subject => usize::from(!subject.is_openshift()),
        }
    }

    /// Creates what the file says exists, and gives its principal both secrets.
    pub fn provide(&self, sandbox: &Sandbox) {
        simulated::provide(sandbox, &self.read(None));
        if self.subject.changes().contains(&Change::IdentitySecret) {
            let edits = [(Change::IdentitySecret, 1)].into();
            simulated::provide(sandbox, &Self { edits, ..self.clone() }.read(None));
        }
    }

    pub fn render(&self, sandbox: &Sandbox) -> Bundle {
        // Left to itself, the installer takes a closed series.
        let size = ("platform.azure.defaultMachinePlatform.type", "Standard_D8s_v5");
        let sized = self.read_with(&[size], None);
        let config = sized.secrets.get(secret::INSTALL_CONFIG).unwrap();
        let login = sandbox.cluster_login(BUNDLES_PRINCIPAL);
        sandbox
            .stand_in_bundle(config, Sandbox::RELEASE, simulated::SUBSCRIPTION, Some(&login))
            .unwrap()
    }

    pub fn read(&self, bundle: Option<Bundle>) -> Document {
        self.read_with(&[], bundle)
    }

    fn read_with(&self, more: &[(&str, &str)], bundle: Option<Bundle>) -> Document {
        let (count, pool, second_pool) =
            (self.count().to_string(), self.pool(), self.second_pool());
        let (members, group) = (self.subject.members().to_string(), self.users_group());
        let mut set = vec![("ttl", "480h"), ("tags.stage", "tag-first")];
        let text = match self.subject.distribution() {
            Distribution::OpenShift => {
                set.push(("compute[0].replicas", &count));
                include_str!("clusters/openshift.yaml")
            }
            Distribution::Kubernetes => {
                set.extend([("controlPlane.count", &*members), ("version", self.release())]);
                set.extend([("pools[0].name", &*pool), ("pools[0].count", &count)]);
                include_str!("clusters/kubernetes.yaml")
            }
            Distribution::Dcos => {
                set.push(("tfvars.num_masters", &members));
                set.push(("tfvars.num_private_agents", &count));
                include_str!("clusters/dcos.yaml")
            }
        };
        let singles = ("pools[0].placement", "virtualMachines");
        let principal = [
            ("identity.type", "servicePrincipal"),
            ("identity.clientId", CLIENT_ID),
            ("identity.clientSecret", CLIENT_SECRETS[0]),
        ];
        match self.subject {
            Subject::OpenShift => set.push(("release", "4.20.0")),
            Subject::BundleInUsersGroup => set.push(("platform.azure.resourceGroupName", &group)),
            Subject::PrivateBundle => set.extend([
                ("publish", "Internal"),
                ("networkReachable", "true"),
                ("platform.azure.networkResourceGroupName", "network"),
                ("platform.azure.virtualNetwork", "shared"),
                ("platform.azure.controlPlaneSubnet", "control-plane"),
                ("platform.azure.computeSubnet", "workers"),
            ]),
            Subject::Kubernetes => set.extend([
                ("api.dnsZone.name", "example.com"),
                ("api.dnsZone.resourceGroup", "dns"),
            ]),
            Subject::ThreeMembers => set.extend(principal),
            Subject::SingleMachines => {
                set.extend(principal);
                set.extend([singles, ("controlPlane.placement", "virtualMachines")]);
            }
            Subject::PrivateKubernetes => set.extend([singles, ("api.private", "true")]),
            Subject::OnStamp => {
                set.extend(principal);
                set.extend([("cloud", "AzureStackCloud"), ("armEndpoint", STAMP)]);
                set.extend([
                    ("region", self.subject.region()),
                    ("pools[0].size", "Standard_DS3_v2"),
                ]);
            }
            Subject::Bundle | Subject::Dcos | Subject::ThreeMasters => {}
        }
        if self.has(Change::Pool) {
            set.extend([("pools[1].name", &*second_pool), ("pools[1].count", "1")]);
            set.extend(set.contains(&singles).then_some(("pools[1].placement", singles.1)));
        }
        set.extend(LONG_TIMEOUTS.iter().filter(|_| self.has_long_timeouts));
        for change in self.edits.keys().filter(|it| self.has(**it)) {
            set.extend(change.settings(self.subject));
        }
        let set = set.iter().chain(more).map(|(path, value)| (path.to_string(), value.to_string()));
        let name = Some(self.name.to_owned());
        let overrides = Overrides { name, set: set.collect(), bundle, ..Overrides::default() };
        simulated::read(text.as_bytes(), &overrides).unwrap()
    }
}
