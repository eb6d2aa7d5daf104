//! The Run Commands that members are sent. Each is a constant script, with files for its data.

use serde_json::Value;
use time::OffsetDateTime;
use touchpaper_cluster::Failure;
use touchpaper_plan::{Script, Start, Upgrade};

use super::addons::{self, Addon, Changes};
use super::linux::{self, own, script, staged};
use super::{
    Boot, Member, audit, cloud_provider, encryption, file_line, kubeadm, pki, token, yaml,
};
use crate::cloud_init::File;
use crate::{Command, UPLOAD_URL};

/// What scripts need beyond the [`Boot`].
pub struct Data<'a> {
    pub now: OffsetDateTime,
    /// As in [`crate::Orders`].
    pub members: &'a [String],
    pub node: &'a str,
    pub bindings: Vec<Value>,
    pub changes: Changes,
    /// The autoscaler's `MIN:MAX:NAME` for each scale set.
    pub autoscaled: Vec<String>,
}

/// A script of `linux/`, with its orders and its files.
struct Parts {
    script: (&'static str, &'static str),
    orders: Vec<(&'static str, String)>,
    files: Vec<File>,
}

macro_rules! script {
    ($name:literal) => {
        ($name, include_str!(concat!("linux/", $name, ".sh")))
    };
}

fn file((name, text): (&str, &str)) -> File {
    script(name, text)
}

fn each(
    name: &'static str,
    values: impl IntoIterator<Item = impl ToString>,
) -> Vec<(&'static str, String)> {
    values.into_iter().map(|value| (name, value.to_string())).collect()
}

impl Boot<'_> {
    pub fn command(&self, script: &Script, data: &Data) -> Result<Command, Failure> {
        let Parts { script: (verb, text), mut orders, mut files } = self.parts(script, data)?;
        orders
            .extend([("script", verb.to_owned()), ("sent", data.now.unix_timestamp().to_string())]);
        let orders =
            String::from_iter(orders.iter().map(|(name, value)| format!("{name}={value}\n")));
        files.extend([File::plain("/orders", orders), linux::common()]);
        files.extend([script!("dispatch"), (verb, text)].map(file));
        let (private, public): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|it| it.mode == 0o600);
        let variables = (1..).zip(&private).map(|(n, file)| (format!("FILE_{n}"), file_line(file)));
        Ok(Command {
            verb,
            script: linux::unpacking(include_str!("linux/command.sh"), &public),
            secrets: variables.collect(),
        })
    }

    fn parts(&self, script: &Script, data: &Data) -> Result<Parts, Failure> {
        let parts = |script, orders, files| Parts { script, orders, files };
        let apply = |addons, removed: Vec<&str>| {
            parts(script!("addons"), each("remove", removed), addons::files(addons))
        };
        let containers = file(script!("containers"));
        let is_first = data.members.first().is_some_and(|it| it == data.node);
        Ok(match script {
            Script::Members(start) => {
                let mut files =
                    self.member_files(if is_first { *start } else { Start::Join }, data)?;
                files.push(own("new-cluster", if *start == Start::Init { "true" } else { "" }));
                parts(script!("members"), vec![], files)
            }
            Script::Addons => {
                let (addons, removed) = addons::changed(self, &data.changes)?;
                apply(addons, removed)
            }
            Script::Autoscaler if data.autoscaled.is_empty() => {
                apply(vec![], vec![addons::AUTOSCALER])
            }
            Script::Autoscaler => apply(vec![addons::autoscaler(self, &data.autoscaled)?], vec![]),
            Script::Token => apply(vec![self.token(data)?], vec![]),
            Script::Bindings(_) => apply(vec![Addon::own("access", yaml(&data.bindings))], vec![]),
            Script::Upgrade(stage) => {
                let stage = match stage {
                    Upgrade::First => "first",
                    Upgrade::Members => "members",
                    Upgrade::Kubelets => "kubelets",
                };
                let files = vec![self.settings()?, linux::system(), file(script!("etcd"))];
                parts(script!("upgrade"), each("stage", [stage]), files)
            }
            Script::Renew => {
                parts(script!("renew"), vec![], vec![containers, self.cluster_file()?])
            }
            Script::Leave(nodes) => {
                let kept = data.members.iter().filter(|it| !nodes.contains(it));
                parts(script!("leave"), each("keep", kept), vec![file(script!("etcd"))])
            }
            Script::Readiness(nodes) => parts(script!("readiness"), each("node", nodes), vec![]),
            Script::Snapshot(_) => {
                parts(script!("snapshot"), vec![], vec![containers, self.blob()?])
            }
            Script::Reset(backup) => {
                let mut files = vec![linux::system()];
                files.extend(is_first.then(|| self.blob()).transpose()?);
                parts(script!("reset"), each("sha256", [&backup.sha256]), files)
            }
        })
    }

    fn member_files(&self, start: Start, data: &Data) -> Result<Vec<File>, Failure> {
        let word = match start {
            Start::Init => "init\n",
            Start::Restore => "restore\n",
            Start::Join => "join\n",
        };
        let before = data.members.iter().take_while(|it| *it != data.node).last();
        let mut files = linux::joining(self, Member::ControlPlane, &self.control_plane()?.node)?;
        files.extend([self.settings()?, self.cluster_file()?, linux::system(), linux::provision()]);
        files.extend([script!("update"), script!("addons"), script!("containers")].map(file));
        files.extend([
            own("start", word),
            own("before", before.cloned().unwrap_or_default()),
            own("token.yaml", yaml(&[token::secret(self, data.now)?])),
        ]);
        if start != Start::Join {
            let mut addons = vec![self.token(data)?, Addon::own("access", yaml(&data.bindings))];
            addons.extend(addons::all(self)?);
            files.push(own("init.yaml", yaml(&kubeadm::init(self)?)));
            files.extend(addons::files(addons));
        }
        let key = |(name, pem)| File::private(format!("/etc/kubernetes/pki/{name}"), pem);
        let keys = self.secrets.under(pki::FOLDER).map(key);
        let settings = cloud_provider::files(self)?.into_iter().chain([audit::policy()]);
        files.extend(keys.chain(settings).chain(encryption::files(self)?).map(staged));
        Ok(files)
    }

    fn token(&self, data: &Data) -> Result<Addon, Failure> {
        Ok(Addon::own("join-token", yaml(&[token::secret(self, data.now)?])).secret())
    }

    fn settings(&self) -> Result<File, Failure> {
        Ok(linux::settings(self, Member::ControlPlane, &self.control_plane()?.node))
    }

    fn cluster_file(&self) -> Result<File, Failure> {
        Ok(own("cluster.yaml", yaml(&[kubeadm::cluster(self)?])))
    }

    /// A configuration for curl, with a snapshot's signed address.
    fn blob(&self) -> Result<File, Failure> {
        Ok(File::private("/blob", format!("url = {}\n", Value::from(self.secret(UPLOAD_URL)?))))
    }
}
