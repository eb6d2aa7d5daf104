//! What admins allow members to name in their files: resources that exist, and secrets in vaults.

use url::Url;

use crate::input::{Field, Report, yaml};
use crate::values::names;
use crate::{Failure, VaultSecret};

const EVERYONE: &str = "everyone";

/// Each pair is an object id or `everyone`, and a path in lower case that ends in a slash.
#[derive(Clone, Debug, Default)]
pub struct Allowances(Vec<(String, String)>);

impl Allowances {
    /// `text` is JSON or YAML, and `place` names it in each problem.
    pub fn read(text: &str, place: &str) -> Result<Self, Vec<Failure>> {
        let report = Report::default();
        let root = yaml::parse(text, &report).map_err(|problem| vec![problem.at(place)])?;
        let mut pairs = Vec::new();
        for (key, field) in Field::root(&root, place, &report).entries() {
            let paths = field.words(read_path);
            match names::guid(key) {
                Ok(id) => pairs.extend(paths.into_iter().map(|path| (id.clone(), path))),
                Err(_) if key == EVERYONE => {
                    pairs.extend(paths.into_iter().map(|path| (key.to_owned(), path)));
                }
                Err(_) => field.problem(
                    "is no object id",
                    "Name a user or a group by its object id in Entra, or write `everyone`.",
                ),
            }
        }
        let (problems, _) = report.finish();
        if problems.is_empty() { Ok(Self(pairs)) } else { Err(problems) }
    }

    /// Whether one of these object ids may name the resource, which is so for all within an allowed one.
    pub fn allows(&self, ids: &[String], resource: &str) -> bool {
        let path = format!("{}/", resource.to_lowercase());
        let is_theirs =
            |who: &str| who == EVERYONE || ids.iter().any(|id| id.eq_ignore_ascii_case(who));
        self.0.iter().any(|(who, allowed)| is_theirs(who) && path.starts_with(allowed))
    }

    pub fn allows_secret(&self, ids: &[String], secret: &VaultSecret) -> bool {
        let version = secret.version.as_deref().unwrap_or_default();
        self.allows(ids, &format!("{}/{version}", secret.url()))
    }
}

fn read_path(text: &str) -> Result<String, Failure> {
    let path = format!("{}/", text.trim_end_matches('/').to_lowercase());
    let is_id = |steps: &[&str]| match steps {
        ["", "subscriptions", id, rest @ ..] if names::guid(id).is_ok() => {
            matches!(rest, [] | ["resourcegroups", _] | ["resourcegroups", _, "providers", _, _, _])
        }
        _ => false,
    };
    let is_vault = |url: Url| {
        url.scheme() == "https" && (url.path() == "/" || url.path().starts_with("/secrets/"))
    };
    if is_id(&Vec::from_iter(path.split_terminator('/'))) || Url::parse(&path).is_ok_and(is_vault) {
        return Ok(path);
    }
    Err(Failure::invalid_value(
        "is not what a member could be allowed",
        "Give the id of a subscription, a resource group or a whole resource, such as a virtual network \
         and not its subnet. Or give the URL of a vault or of one of its secrets.",
    ))
}
