//! Reads a message, and carries it out as the route of its action would.

use serde_json::Value;
use touchpaper_cluster::{Failure, Installed, Overrides, pool};
use touchpaper_engine::{Error, Request};

use crate::app::App;
use crate::blocking;
use crate::requests::{self, Call, Fields, RequestError, VERBS, pools};

/// The actions that bring a cluster file.
pub const FILE_ACTIONS: [&str; 4] = ["install", "plan", "upgrade", "apply"];

/// It may hold secrets, so it has no `Debug`.
pub struct Message {
    /// `action` and `name` are taken out of `fields` if they are strings, and are `None` otherwise.
    pub action: Option<String>,
    pub name: Option<String>,
    pub fields: Fields,
}

fn actions() -> impl Iterator<Item = &'static str> {
    FILE_ACTIONS
        .into_iter()
        .chain(VERBS.iter().map(|verb| verb.name))
        .chain(["destroy", "claim", "cancel"])
}

impl Message {
    pub fn read(text: &str) -> Result<Self, Failure> {
        let example = r#"{"action": "install", "name": …, "cluster": …}"#;
        let mut fields = Fields::parse(text.as_bytes(), "message", example)?;
        let [action, name] = ["action", "name"].map(|key| {
            let text = fields.optional(key).map(str::to_owned);
            if text.is_some() || fields.0.get(key) == Some(&Value::Null) {
                fields.0.remove(key);
            }
            text
        });
        Ok(Self { action, name, fields })
    }

    /// A destroy counts only if its fields are valid.
    pub fn known_action(&self) -> Option<&str> {
        let action = self.action.as_deref().filter(|action| actions().any(|it| it == *action));
        action.filter(|action| *action != "destroy" || self.destroy().is_ok())
    }

    /// The `uid` of a destroy, and its `ifExists`.
    fn destroy(&self) -> Result<(Option<&str>, bool), RequestError> {
        self.fields.allow_only(&["uid", "ifExists"])?;
        // A null may be a script's missing value, so it does not mean any cluster.
        let uid = self.fields.0.get("uid").map(|_| self.fields.required("uid")).transpose()?;
        Ok((uid, self.fields.flag("ifExists")?))
    }

    fn has_pool_file(&self) -> bool {
        self.file().is_ok_and(|file| blocking(|| pool::is_pool(file.as_bytes())))
    }

    /// The name that the message gives, or else its file. A pool's differs from any cluster's.
    pub fn cluster(&self) -> Option<String> {
        let is_about_a_pool =
            matches!(self.action.as_deref(), Some("claim" | "cancel")) || self.has_pool_file();
        match self.fields.optional("pool").filter(|_| self.action.as_deref() == Some("destroy")) {
            Some(name) => pool::check_name(name).ok().map(|()| format!("pool:{name}")),
            None if is_about_a_pool => self.subject().map(|name| format!("pool:{name}")),
            None => self.subject(),
        }
    }

    fn subject(&self) -> Option<String> {
        let given = self.name.clone().filter(|it| touchpaper_cluster::check_name(it).is_ok());
        given.or_else(|| {
            let overrides = Overrides { installed: Installed::Perhaps, ..self.overrides().ok()? };
            let file = self.file().ok()?;
            let document = blocking(|| touchpaper_cluster::read(file.as_bytes(), &overrides));
            document.ok().map(|it| it.pool.map_or(it.cluster.name, |pool| pool.name))
        })
    }

    pub async fn carry_out(&self, app: &App, request: &Request) -> Result<(), RequestError> {
        let lacks = |key| Failure::invalid(key, "It must be a string.", "Add it to the message.");
        let action = self.action.as_deref().ok_or_else(|| lacks("action"))?;
        let name = self.name.as_deref().ok_or_else(|| lacks("name"));
        if let Some(verb) = VERBS.iter().find(|verb| verb.name == action) {
            if verb.fields.is_none() {
                self.fields.allow_only(&[])?;
            }
            return (verb.run)(Call { app, name: name?, fields: &self.fields, request })
                .await
                .map(drop);
        }
        if let "claim" | "cancel" = action {
            let mut fields = Fields(self.fields.0.clone());
            fields.0.remove("owner");
            let call = Call { app, name: name?, fields: &fields, request };
            return if action == "claim" {
                boxed(|| pools::claim(call)).await
            } else {
                boxed(|| pools::cancel(call)).await
            }
            .map(drop);
        } else if action == "destroy" && self.name.is_none() && self.fields.0.contains_key("pool") {
            self.fields.allow_only(&["pool"])?;
            return pools::destroy(app, self.fields.required("pool")?, request).await.map(drop);
        } else if action == "destroy" {
            let (uid, if_exists) = self.destroy()?;
            return requests::destroy(app, name?, uid, if_exists, request).await.map(drop);
        }
        if !FILE_ACTIONS.contains(&action) {
            let advice = format!("Use one of: {}.", Vec::from_iter(actions()).join(", "));
            return Err(Failure::invalid("action", "There is no such action.", advice).into());
        }
        let known = ["cluster", "subscription", "region", "ttl", "owner"];
        self.fields.allow_only(if action == "upgrade" { &known[..4] } else { &known })?;
        let (file, overrides) = (self.file()?, self.overrides()?);
        let file = file.as_bytes();
        let caller = &request.caller;
        match action {
            "install" => boxed(|| requests::install(app, file, overrides, request)).await.map(drop),
            "apply" if self.has_pool_file() => {
                boxed(|| pools::apply(app, file, overrides, request)).await.map(drop)
            }
            "apply" => boxed(|| requests::apply(app, file, overrides, request)).await.map(drop),
            "upgrade" => {
                name?;
                boxed(|| requests::upgrade(app, file, overrides, request)).await.map(drop)
            }
            // A sender gets no reply, so problems are kept as a refusal.
            _ => {
                let plan = match self.has_pool_file() {
                    true => boxed(|| pools::plan(app, file, overrides, caller)).await?,
                    false => boxed(|| requests::plan(app, file, overrides, caller)).await?,
                };
                plan.failure().map_or(Ok(()), |failure| Err(Error::from(failure).into()))
            }
        }
    }

    fn file(&self) -> Result<String, Failure> {
        match self.fields.0.get("cluster") {
            Some(Value::String(text)) => Ok(text.clone()),
            Some(object @ Value::Object(_)) => Ok(object.to_string()),
            _ => Err(Failure::invalid(
                "cluster",
                "It is required.",
                "Give a cluster file, as an object or as text.",
            )),
        }
    }

    fn overrides(&self) -> Result<Overrides, Failure> {
        let filled = |key, text: Option<&str>| match text {
            Some(text) if text.trim().is_empty() => {
                Err(Failure::invalid(key, "It is empty.", "Give it a value, or leave it out."))
            }
            text => Ok(text.map(str::to_owned)),
        };
        let field = |key| match self.fields.0.get(key) {
            None | Some(Value::Null) => Ok(None),
            Some(_) => filled(key, Some(self.fields.required(key)?)),
        };
        Ok(Overrides {
            name: filled("name", self.name.as_deref())?,
            subscription: field("subscription")?,
            region: field("region")?,
            ttl: field("ttl")?,
            ..Overrides::default()
        })
    }
}

/// Makes a large future in a frame of its own. An unoptimised build would keep room on the stack
/// for those of every branch at once.
fn boxed<F: Future>(make: impl FnOnce() -> F) -> std::pin::Pin<Box<F>> {
    Box::pin(make())
}
