//! A container instance that runs the OpenShift installer: it reads its secret volume, renders a
//! stand-in bundle, and uploads it, with the waits of the script that it is given.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use time::OffsetDateTime;

use super::agenda::after;
use super::client::{self, Client, Credential};
use super::installer::{self, Files, InstallConfig, Surroundings};
use super::json::Fields;
use super::release::Release;
use super::{Process, Turn, in_group};
use crate::arm::{Resource, id};
use crate::bulk::BulkId;
use crate::registry;
use crate::wire::Json;
use crate::world::World;

const GROUPS: &str = "Microsoft.ContainerInstance/containerGroups";
const RELEASE_VARIABLE: &str = "OPENSHIFT_INSTALL_RELEASE_IMAGE_OVERRIDE";
const ROLE_WAITS: usize = 20;
const ROLE_WAIT_SECONDS: u64 = 30;
const UPLOAD_WAIT_SECONDS: [u64; 9] = [1, 2, 4, 8, 15, 30, 60, 60, 120];
const BAD_INSTALL_CONFIG: i32 = 3;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Run {
    serial: u64,
    process: Process,
    due: OffsetDateTime,
    /// How often the present stage has had to wait.
    waits: usize,
    bundle: Option<BulkId>,
}

enum Pause {
    Wait { seconds: u64 },
    Exit(i32),
}

pub fn process(world: &World, group: &Resource) -> Option<Process> {
    let run = world.guests.containers.get(&id::key(&group.id))?;
    (run.serial == group.serial && run.process.started <= world.now).then(|| run.process.clone())
}

/// Follows a change to the resource under `key`, if it is or was a container group.
pub(super) fn notice(world: &mut World, key: &str) {
    let containers = &mut world.guests.containers;
    let Some(group) = world.cloud.get(key).filter(|it| it.kind.eq_ignore_ascii_case(GROUPS)) else {
        containers.remove(key);
        return;
    };
    if containers.get(key).is_none_or(|run| run.serial != group.serial) {
        let started = after(world.now, world.times.container_start);
        let process = Process { started, exit: None, log: String::new() };
        let due = after(started, world.times.brief);
        let run = Run { serial: group.serial, process, due, waits: 0, bundle: None };
        containers.insert(key.to_owned(), run);
    }
}

pub(super) fn take_turn(world: &mut World, turn: &mut Turn) {
    let running = in_group(&world.guests.containers, &turn.group)
        .filter(|(_, run)| run.process.exit.is_none())
        .map(|(key, run)| (key.clone(), run.clone()));
    for (key, mut run) in running.collect::<Vec<_>>() {
        let Some(group) = world.cloud.get(&key).map(|group| group.body.clone()) else { continue };
        if !turn.has_reached(run.process.started) {
            continue;
        }
        if turn.has_reached(run.due) {
            match run.resume(world, &group).err().unwrap_or(Pause::Exit(0)) {
                Pause::Exit(code) => {
                    run.process.exit = Some((world.now, code));
                    run.bundle = None;
                }
                Pause::Wait { seconds } => {
                    run.waits += 1;
                    run.due = after(world.now, Duration::from_secs(seconds));
                    turn.has_reached(run.due);
                }
            }
        }
        world.guests.containers.insert(key, run);
    }
}

/// The first container of a group, from the inside.
struct Inside<'a>(&'a Value);

impl Inside<'_> {
    fn container(&self) -> &Value {
        self.0.at("/properties/containers/0/properties")
    }

    fn variable(&self, name: &str) -> Option<&str> {
        let variables = self.container().items("/environmentVariables");
        let variable = variables.iter().find(|variable| variable["name"] == name)?;
        variable["value"].as_str().or(variable["secureValue"].as_str())
    }

    /// The files of the secret volume that is mounted at `path`.
    fn directory(&self, path: &str) -> Files {
        let mounts = self.container().items("/volumeMounts").iter();
        let mounts = mounts.filter(|mount| mount.text("/mountPath").trim_end_matches('/') == path);
        let volumes = mounts.filter_map(|mount| {
            self.0.items("/properties/volumes").iter().find(|it| it["name"] == mount["name"])
        });
        let files = volumes.filter_map(|volume| volume["secret"].as_object()).flatten();
        files.filter_map(|(name, text)| Some((name.clone(), text.decoded("")?))).collect()
    }

    fn file(&self, path: &str) -> Option<String> {
        let (directory, name) = path.rsplit_once('/')?;
        self.directory(directory).remove(name)
    }

    /// The installer's login file. Without a secret, it must name one of the group's identities.
    fn login(&self, inputs: &str) -> Result<(Credential, String), String> {
        let beside = format!("{inputs}/osServicePrincipal.json");
        let text = self.file(self.variable("AZURE_AUTH_LOCATION").unwrap_or(&beside));
        let file: Value = text
            .and_then(|text| serde_json::from_str(&text).ok())
            .ok_or("creating Azure session: failed to retrieve credentials from user: EOF")?;
        let [tenant_id, client_id, secret, subscription] =
            ["/tenantId", "/clientId", "/clientSecret", "/subscriptionId"]
                .map(|field| file.text(field).to_owned());
        Ok((Credential { tenant_id, client_id, secret, is_certificate: false }, subscription))
    }

    fn has_identity(&self, world: &World, client_id: &str) -> bool {
        let identities = self.0.at("/identity/userAssignedIdentities").as_object();
        let mut identities =
            identities.into_iter().flatten().filter_map(|(id, _)| world.cloud.get(id));
        identities.any(|identity| identity.body.is("/properties/clientId", client_id))
    }
}

impl Run {
    fn resume(&mut self, world: &mut World, group: &Value) -> Result<(), Pause> {
        let inside = Inside(group);
        let script = inside.container().texts("/command").last().copied().unwrap_or_default();
        if inside.file(script).is_none() {
            return Err(self.fail(127, &format!("/bin/sh: {script}: No such file or directory")));
        }
        let inputs = script.rsplit_once('/').unwrap_or_default().0;
        let bundle = match &self.bundle {
            Some(bundle) => bundle.clone(),
            None => {
                let files = self.render(world, &inside, inputs)?;
                self.say(&format!("level=warning msg={}", installer::NOTICE));
                self.waits = 0;
                self.bundle.insert(world.bulk.put(registry::tarball(files))).clone()
            }
        };
        let url = inside.file(&format!("{inputs}/upload-url")).unwrap_or_default();
        self.upload(world, url.trim(), &bundle)
    }

    fn render(&mut self, world: &mut World, inside: &Inside, inputs: &str) -> Result<Files, Pause> {
        let mut files = inside.directory(inputs);
        let Some(text) = files.remove("install-config.yaml") else {
            let missing = format!("cp: cannot stat '{inputs}/install-config.yaml'");
            return Err(self.fail(1, &format!("{missing}: No such file or directory")));
        };
        let image = world.guests.registry.contents(inside.container().text("/image"));
        let Some(image) = image.filter(|image| image.has_installer()) else {
            return Err(self.fail(127, "openshift-install: command not found"));
        };
        // The amd64 part of an image for several architectures is the same program as the whole.
        let payload = inside.variable(RELEASE_VARIABLE);
        let payload = payload.and_then(|payload| world.guests.registry.contents(payload));
        let architecture =
            payload.map_or(image.release.architecture.clone(), |it| it.release.architecture);
        let release = &Release { architecture, ..image.release };
        let config = InstallConfig::read(&text, release)
            .map_err(|error| self.refuse(BAD_INSTALL_CONFIG, &error))?;
        let (credential, subscription) =
            inside.login(inputs).map_err(|error| self.refuse(1, &error))?;
        if credential.secret.is_empty() && !inside.has_identity(world, &credential.client_id) {
            return Err(self.refuse(1, "ManagedIdentityCredential: Identity not found"));
        }
        let sizes = Client::sign_in(world, config.azure().text("/region"), &credential)
            .and_then(|client| config.survey(world, &client, &subscription));
        let sizes = sizes.map_err(|error| match self.refuse(BAD_INSTALL_CONFIG, &error) {
            _ if error.contains("AuthorizationFailed") && self.waits < ROLE_WAITS => {
                Pause::Wait { seconds: ROLE_WAIT_SECONDS }
            }
            exit => exit,
        })?;
        let extras = files
            .into_iter()
            .filter_map(|(name, text)| Some((name.strip_prefix("manifest-")?.to_owned(), text)));
        let surroundings = Surroundings {
            release,
            release_image: inside
                .variable(RELEASE_VARIABLE)
                .unwrap_or("registry.ci.openshift.org/origin/release"),
            stream: inside.variable("OS_IMAGE_STREAM"),
            tenant: &credential.tenant_id,
            subscription: &subscription,
            client: Some((credential.client_id.as_str(), credential.secret.as_str()))
                .filter(|(_, secret)| !secret.is_empty()),
            sizes: &sizes,
            stamp: None,
            extra_manifests: extras.collect(),
            now: world.now,
            random: world.random.bytes(),
        };
        config.render(surroundings).map_err(|error| self.refuse(BAD_INSTALL_CONFIG, &error))
    }

    fn upload(&mut self, world: &mut World, url: &str, bundle: &BulkId) -> Result<(), Pause> {
        let request = http::Request::put(url)
            .header("x-ms-blob-type", "BlockBlob")
            .header("content-type", "application/gzip");
        let passing = match client::send(world, request, world.bulk.get(bundle)) {
            Ok(response) if response.status().is_success() => {
                self.say("Uploaded the bundle.");
                return Ok(());
            }
            Ok(response) => {
                let code = response.headers().get("x-ms-error-code");
                let code = code.and_then(|code| code.to_str().ok()).unwrap_or_default();
                let status = response.status().as_u16();
                self.say(&format!("The upload was refused: {status} {code}"));
                matches!(status, 408 | 429 | 500..) || code == "AuthorizationPermissionMismatch"
            }
            Err(_) => {
                self.say("The upload failed: URLError");
                true
            }
        };
        let wait = UPLOAD_WAIT_SECONDS.get(self.waits).filter(|_| passing);
        Err(wait.map_or(Pause::Exit(1), |&seconds| Pause::Wait { seconds }))
    }

    fn say(&mut self, line: &str) {
        self.process.log += &format!("{line}\n");
    }

    fn fail(&mut self, code: i32, line: &str) -> Pause {
        self.say(line);
        Pause::Exit(code)
    }

    fn refuse(&mut self, code: i32, error: &str) -> Pause {
        let asset = "failed to fetch Master Machines: failed to load asset \"Install Config\"";
        self.fail(code, &format!("level=error msg={asset}: {error}"))
    }
}
