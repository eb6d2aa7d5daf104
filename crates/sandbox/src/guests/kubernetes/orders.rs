//! What a machine's custom data and its script extension put on its disk.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::identity;
use crate::arm::Resource;
use crate::guests::cloud_init::{self, Files};
use crate::guests::ignition;
use crate::guests::json::Fields;
use crate::wire::Json;
use crate::world::World;

pub(super) const FOLDER: &str = "/etc/touchpaper";
pub(super) const REGISTRY_LOGINS: &str = "/var/lib/kubelet/config.json";
const PREPARE: &str = "/opt/touchpaper/prepare.sh";
const WINDOWS_SCRIPT: &str = r"C:\AzureData\CustomData.bin";

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Kind {
    #[default]
    Linux,
    Windows,
    Jumpbox,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Orders {
    pub kind: Kind,
    pub files: Files,
    /// Kubernetes' version, such as `v1.34.7`.
    pub version: String,
    /// The registries that must answer.
    pub outbound: Vec<String>,
    /// The `JoinConfiguration`.
    pub join: Value,
}

impl Orders {
    /// `None` if the extension is not one that provisions Kubernetes.
    pub fn read(world: &World, machine: &Resource, extension: &Resource) -> Option<Self> {
        let settings = extension.body.at("/properties/protectedSettings");
        if let Some(command) = settings["commandToExecute"].as_str() {
            return Self::windows(command, &world.running(machine)?.custom_data);
        }
        let carried = files_in(settings["script"].as_str()?)?;
        // That is a command.
        (!carried.contains_key("/orders")).then_some(())?;
        let has = |name| carried.contains_key(&format!("{FOLDER}/{name}"));
        let kind = match (has("start") || carried.contains_key(PREPARE), has("kubeconfig")) {
            (true, _) => Kind::Linux,
            (_, true) => Kind::Jumpbox,
            _ => return None,
        };
        Self::linux(world, machine, kind, carried)
    }

    /// `None` if the script is no command for a member. Its secret files are in variables.
    pub fn of_command(world: &World, machine: &Resource, script: &str) -> Option<Self> {
        let variables =
            script.lines().filter_map(|line| line.strip_prefix("export FILE_")?.split_once("='"));
        let lines = String::from_iter(variables.map(|(_, value)| value.replace('\'', "\n")));
        let mut carried = carried_files(script);
        carried.extend(carried_files(&lines));
        carried.contains_key("/orders").then_some(())?;
        Self::linux(world, machine, Kind::Linux, carried)
    }

    /// Each value that a command's orders give a name.
    pub fn orders<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.file("/orders")
            .lines()
            .filter_map(move |line| line.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn order<'a>(&'a self, name: &'a str) -> &'a str {
        self.orders(name).next().unwrap_or_default()
    }

    pub fn only_prepares(&self) -> bool {
        self.files.contains_key(PREPARE)
    }

    fn linux(world: &World, machine: &Resource, kind: Kind, carried: Files) -> Option<Self> {
        let mut files = first_boot_files(world, machine)?;
        files.extend(carried);
        let mut orders = Self { kind, files, ..Self::default() };
        orders.version = orders.setting("version").to_owned();
        orders.outbound = orders.settings("outbound").map(str::to_owned).collect();
        orders.join = orders.document("join.yaml", "JoinConfiguration");
        Some(orders)
    }

    fn windows(command: &str, custom_data: &[u8]) -> Option<Self> {
        if !command.contains(WINDOWS_SCRIPT) {
            return None;
        }
        let mut files = carried_files(str::from_utf8(custom_data).ok()?);
        let json = |path| serde_json::from_str::<Value>(files.get(path)?).ok();
        let (settings, mut join) = (json("C:/k/settings.json")?, json("C:/k/join.json")?);
        let secrets = STANDARD.decode(command.rsplit(' ').next()?).unwrap_or_default();
        let secrets: Value = serde_json::from_slice(&secrets).unwrap_or_default();
        if let Some(token) = join.pointer_mut("/discovery/bootstrapToken/token") {
            *token = secrets["token"].clone();
        }
        files.insert(format!("{FOLDER}/root{REGISTRY_LOGINS}"), secrets.text("/registry").into());
        let outbound = settings.texts("/outbound").into_iter().map(str::to_owned).collect();
        let version = settings.text("/version").to_owned();
        Some(Self { kind: Kind::Windows, files, version, outbound, join })
    }

    /// Empty if there is no such file.
    pub fn file(&self, path: &str) -> &str {
        self.files.get(path).map_or("", String::as_str)
    }

    /// One of the scripts' own.
    pub fn own(&self, name: &str) -> &str {
        self.file(&format!("{FOLDER}/{name}"))
    }

    /// One that is copied to `path` before kubeadm runs.
    pub fn staged(&self, path: &str) -> &str {
        self.own(&format!("root{path}"))
    }

    pub fn client_certificate(&self) -> &str {
        self.staged(&identity::certificate_path(self.staged(identity::AZURE_JSON)))
    }

    fn settings<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let lines = self.own("settings").lines();
        lines.filter_map(move |line| line.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn setting<'a>(&'a self, name: &'a str) -> &'a str {
        self.settings(name).next().unwrap_or_default()
    }

    pub fn is_for_control_plane(&self) -> bool {
        self.setting("control-plane") == "true"
    }

    pub fn says_init(&self) -> bool {
        matches!(self.own("start").trim(), "init" | "restore")
    }

    /// The address that a member takes for itself, if it has the means to.
    pub fn own_address(&self) -> Option<String> {
        let means =
            ["/opt/touchpaper/network.sh", "/etc/systemd/system/touchpaper-network.service"];
        let can = self.is_for_control_plane() && means.iter().all(|it| !self.file(it).is_empty());
        can.then(|| self.setting("api-address").to_owned())
    }

    /// The document of this kind in one of the scripts' own files, or null.
    pub fn document(&self, name: &str, kind: &str) -> Value {
        documents(self.own(name)).find(|document| document["kind"] == kind).unwrap_or_default()
    }
}

/// The documents of a YAML stream. One that cannot be read is null.
pub(super) fn documents(stream: &str) -> impl Iterator<Item = Value> {
    stream.split("\n---\n").map(|text| cloud_init::yaml(text).unwrap_or_default())
}

/// The value of a flag in kubeadm's list of names and values.
pub(super) fn flag<'a>(flags: &'a Value, name: &str) -> &'a str {
    flags.items("").iter().rfind(|it| it["name"] == name).map_or("", |it| it.text("/value"))
}

/// The value of `--name=value` in a container's arguments.
pub(super) fn argument<'a>(arguments: &'a Value, name: &str) -> Option<&'a str> {
    let start = format!("--{name}=");
    arguments.texts("").into_iter().rev().find_map(|it| it.strip_prefix(&start))
}

/// The files that a script carries, from its base64, which may be of gzip.
pub(super) fn files_in(encoded: &str) -> Option<Files> {
    Some(carried_files(&cloud_init::inflated(&STANDARD.decode(encoded).ok()?)?))
}

/// Those that follow a script, as `#file MODE PATH BASE64` lines.
fn carried_files(script: &str) -> Files {
    let file = |line: &str| {
        let (_mode, rest) = line.strip_prefix("#file ")?.split_once(' ')?;
        let (path, contents) = rest.split_once(' ')?;
        Some((path.to_owned(), String::from_utf8(STANDARD.decode(contents).ok()?).ok()?))
    };
    script.lines().filter_map(file).collect()
}

/// Flatcar reads Ignition, and other stock images cloud-init. A user's own image may read either.
fn first_boot_files(world: &World, machine: &Resource) -> Option<Files> {
    let custom_data = world.running(machine)?.custom_data;
    let image = world.boot_image(machine).unwrap_or_default().to_ascii_lowercase();
    let is_own = image.starts_with('/');
    if image.contains("flatcar") || is_own && custom_data.starts_with(b"{") {
        return Some(ignition_files(&custom_data));
    }
    Some(cloud_init::read(&custom_data).files)
}

fn ignition_files(custom_data: &[u8]) -> Files {
    let mut fetch = ignition::Fetch {
        get: &mut |_| Err("the sandbox's Flatcar fetches nothing".to_owned()),
        attempt: 1,
        console: Vec::new(),
    };
    let configs = fetch.run(custom_data).unwrap_or_default();
    let file =
        |it: &Value| Some((it.text("/path").to_owned(), ignition::text_of(&it["contents"])?));
    configs.iter().flat_map(|config| config.items("/storage/files")).filter_map(file).collect()
}
