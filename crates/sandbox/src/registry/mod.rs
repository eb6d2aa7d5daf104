//! quay.io, as far as OpenShift's releases go: token sign-in, manifests, and layers behind a CDN.

mod images;
mod published;

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::images::Images;
pub(crate) use self::images::{Contents, component_repository, tarball};
use crate::Sandbox;
use crate::wire::{self, Request, Response, Unreachable, WithHeader};
use crate::world::World;

const HOST: &str = "quay.io";
const CDN: &str = "cdn01.quay.io";
const PUBLIC: [&str; 3] =
    ["openshift-release-dev/ocp-release", "okd/scos-release", "okd/scos-content"];
const PRIVATE: &str = "openshift-release-dev/ocp-v4.0-art-dev";

/// Any user with a password is a customer, until revoked.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Registry {
    images: Images,
    revoked: BTreeSet<String>,
    /// The hosts of users' registries. Each has every image under any name, and asks for no login.
    #[serde(default)]
    mirrors: BTreeSet<String>,
}

type Login<'a> = Option<(&'a str, &'a str)>;

impl Sandbox {
    /// For a release pinned by digest, the one that the sandbox serves from its repository.
    pub fn pinned_release(image: &str) -> Option<String> {
        let (repository, _) = split(image).filter(|_| image.contains('@'))?;
        let (_, digest) = &images::PINNED[usize::from(repository.contains("/okd/"))];
        Some(format!("{repository}@{digest}"))
    }

    /// `repository` starts with the mirror's host.
    pub fn provide_mirror(&self, repository: &str) {
        let host = host_of(repository).to_owned();
        if !serves(&host) {
            self.change(|world| world.guests.registry.mirrors.insert(host));
        }
    }

    /// Makes the registry refuse a pull secret's user from now on.
    pub fn revoke_registry_user(&self, user: &str) {
        self.change(|world| world.guests.registry.revoked.insert(user.to_owned()));
    }
}

/// A release by its digest, as its own installer names it.
pub(crate) fn pinned(world: &mut World, image: &str) -> String {
    let (repository, version) = split(image).unwrap_or_default();
    let digest = world.guests.registry.images.publish(&mut world.bulk, version);
    digest.map_or_else(|| image.to_owned(), |digest| format!("{repository}@{digest}"))
}

fn host_of(repository: &str) -> &str {
    repository.split([':', '/']).next().unwrap_or_default()
}

impl Registry {
    pub fn is_mirror(&self, host: &str) -> bool {
        self.mirrors.contains(host)
    }

    /// What an image is, going by its tag or digest, wherever it is kept.
    pub fn contents(&self, image: &str) -> Option<Contents> {
        self.images.contents(split(image)?.1)
    }

    /// Whether a login opens a repository. A bad login is refused even where none is needed.
    fn admits(&self, repository: &str, login: Login) -> Result<bool, &'static str> {
        let bad =
            |(user, password): (&str, &str)| password.is_empty() || self.revoked.contains(user);
        if login.is_some_and(bad) {
            return Err("Invalid Username or Password");
        }
        Ok(PUBLIC.contains(&repository) || repository == PRIVATE && login.is_some())
    }

    /// Whether a login may pull from `repository`, host included, or else a client's error.
    pub fn authorise(&self, repository: &str, login: Login) -> Result<(), String> {
        let (host, path) = repository.split_once('/').unwrap_or((repository, ""));
        match self.admits(path, login) {
            _ if self.is_mirror(host_of(host)) => Ok(()),
            _ if host != HOST => Err(format!("dial tcp: lookup {host}: no such host")),
            Ok(true) => Ok(()),
            Ok(false) => Err(format!("unauthorized: {NOT_AUTHORISED}")),
            Err(why) => Err(format!("unauthorized: {why}")),
        }
    }
}

const NOT_AUTHORISED: &str = "access to the requested resource is not authorized";

/// An image's repository, and its digest or else its tag.
pub(crate) fn split(image: &str) -> Option<(&str, &str)> {
    match image.split_once('@') {
        Some((name, digest)) => Some((split(name).map_or(name, |(name, _)| name), digest)),
        None => image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')),
    }
}

/// Pulls an image as a container runtime would.
pub fn pull(world: &World, image: &str, login: Login) -> Result<(), String> {
    let registry = &world.guests.registry;
    registry.authorise(split(image).map_or(image, |(repository, _)| repository), login)?;
    registry.contents(image).map(drop).ok_or_else(|| "manifest unknown".to_owned())
}

pub fn serves(host: &str) -> bool {
    host == HOST || host == CDN
}

pub fn handle(world: &mut World, request: &Request) -> Result<Response, Unreachable> {
    let host = request.uri().host().unwrap_or_default();
    let path = wire::path(request);
    let is_mirror = world.guests.registry.is_mirror(host);
    let mut response = match host {
        _ if !serves(host) && !is_mirror => {
            return Err(Unreachable(format!("lookup {host}: no such host")));
        }
        _ if !request.method().is_safe() => {
            error(405, "UNSUPPORTED", "The operation is unsupported.")
        }
        CDN => download(world, path.rsplit('/').next().unwrap_or_default()),
        _ if path == "/v2/auth" => issue_token(&world.guests.registry, request),
        _ => read(world, &path, request, is_mirror),
    };
    if request.method() == http::Method::HEAD {
        let length = std::mem::take(response.body_mut()).len();
        response = response.with("content-length", length.to_string());
    }
    Ok(response)
}

/// Like the real one, it gives a token to anyone; that token just opens nothing private.
fn issue_token(registry: &Registry, request: &Request) -> Response {
    let scope = wire::query(request, "scope").unwrap_or_default();
    let repository = scope.split(':').nth(1).unwrap_or_default();
    let basic = wire::header(request, "authorization").map(|header| {
        let decoded = header.strip_prefix("Basic ").and_then(|it| BASE64_STANDARD.decode(it).ok());
        String::from_utf8_lossy(&decoded.unwrap_or_default()).into_owned()
    });
    let login = basic.as_deref().map(|basic| basic.split_once(':').unwrap_or_default());
    match registry.admits(repository, login) {
        Ok(opens) => wire::json(200, &json!({"token": token(if opens { repository } else { "" })})),
        Err(why) => error(401, "UNAUTHORIZED", why),
    }
}

fn token(repository: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(format!("sandbox pull {repository}"))
}

fn read(world: &mut World, path: &str, request: &Request, is_mirror: bool) -> Response {
    let mut parts = path.strip_prefix("/v2/").unwrap_or_default().rsplitn(3, '/');
    let [version, kind, repository] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let bearer = wire::header(request, "authorization").and_then(|it| it.strip_prefix("Bearer "));
    let opened = !repository.is_empty() && bearer == Some(&token(repository));
    if !is_mirror && !opened && !PUBLIC.contains(&repository) {
        let mut challenge = format!("Bearer realm=\"https://{HOST}/v2/auth\",service=\"{HOST}\"");
        if !repository.is_empty() {
            challenge += &format!(",scope=\"repository:{repository}:pull\"");
        }
        return error(401, "UNAUTHORIZED", NOT_AUTHORISED).with("www-authenticate", challenge);
    }
    let images = &mut world.guests.registry.images;
    let digest = images.publish(&mut world.bulk, version).unwrap_or_else(|| version.to_owned());
    let mut accepted = request.headers().get_all("accept").iter().filter_map(|it| it.to_str().ok());
    match (kind, images.get(&digest)) {
        ("manifests", Some(stored))
            if stored.contents.is_some() && accepted.any(|it| it.contains(&stored.media_type)) =>
        {
            wire::reply(200, &stored.media_type, world.bulk.get(&stored.bytes))
                .with("docker-content-digest", digest)
        }
        ("blobs", Some(_)) if is_mirror => download(world, &digest),
        ("blobs", Some(_)) => wire::empty(302)
            .with("location", format!("https://{CDN}/quayio-production-s3/{digest}")),
        ("blobs", None) => error(404, "BLOB_UNKNOWN", "blob unknown to registry"),
        _ => error(404, "MANIFEST_UNKNOWN", "manifest unknown"),
    }
}

fn download(world: &World, digest: &str) -> Response {
    match world.guests.registry.images.get(digest) {
        Some(stored) => wire::reply(200, "binary/octet-stream", world.bulk.get(&stored.bytes)),
        None => wire::empty(403),
    }
}

fn error(status: u16, code: &str, message: &str) -> Response {
    wire::json(status, &json!({"errors": [{"code": code, "detail": {}, "message": message}]}))
}

#[cfg(test)]
pub(crate) mod tests;
