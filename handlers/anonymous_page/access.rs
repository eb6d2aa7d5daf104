//! Who may see the page. A key or a link is exchanged for a cookie, so that neither stays in the address.

use std::time::Duration;

use http::header::COOKIE;
use maud::{Markup, html};
use touchpaper_engine::{AuditEntry, AuditResult, Entrance};
use touchpaper_operations::{API_PREFIX, App, SignIn};
use url::form_urlencoded::Serializer;

use crate::api::key_holder;
use crate::runtime::Visit;

pub const LONGEST_PASS: Duration = Duration::from_hours(12);
/// The host reads the first and the last.
const CREDENTIALS: [&str; 3] = ["code", "pass", "clientid"];

pub fn link_with(pass: &str) -> String {
    format!("{}?pass={pass}", path())
}

fn path() -> String {
    format!("{API_PREFIX}/fleet")
}

pub struct Admission {
    pub denial: Option<Denial>,
    pub cookie: Option<String>,
    /// The same page without its credential. A program that is no browser gets its answer at once.
    pub redirect: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Denial {
    Nothing,
    WrongKey,
    KeyAlone,
    WrongLink,
    Ended,
}

pub async fn judge(app: &App, visit: &Visit) -> Admission {
    let is_browser = visit.headers.get("sec-fetch-mode").is_some_and(|it| it == "navigate");
    let (pass, denial) = match credential(app, visit, is_browser).await {
        Ok(pass) => (pass, None),
        Err(denial) => (None, Some(denial)),
    };
    let cookie = pass.map(|pass| {
        let is_loopback = matches!(visit.url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]"));
        let secure = if is_loopback { "" } else { "; Secure" };
        format!("{}={pass}; Path={}; HttpOnly; SameSite=Lax{secure}", cookie_name(visit), path())
    });
    let is_secret = |key: &str| CREDENTIALS.iter().any(|it| it.eq_ignore_ascii_case(key));
    let has_secret = visit.url.query_pairs().any(|(key, _)| is_secret(&key));
    let redirect =
        (is_browser && has_secret && (cookie.is_some() || denial.is_some())).then(|| {
            let kept =
                visit.url.query_pairs().filter(|(key, _)| !is_secret(key) && key != "denied");
            let denied = denial.map(|it| ("denied", it.word()));
            let query =
                Serializer::new(String::new()).extend_pairs(kept).extend_pairs(denied).finish();
            format!("{}?{query}", path()).trim_end_matches('?').to_owned()
        });
    Admission { denial, cookie, redirect }
}

/// Gives the pass to keep in a cookie, if that is new.
async fn credential(app: &App, visit: &Visit, is_browser: bool) -> Result<Option<String>, Denial> {
    let check = |pass: &str| match app.engine.pass_life(pass) {
        None => Err(Denial::WrongLink),
        Some(Duration::ZERO) => Err(Denial::Ended),
        Some(_) => Ok(()),
    };
    if let Some(pass) = visit.parameter("pass") {
        return check(&pass).map(|()| Some(pass));
    }
    // The platform checks no token on this path, so a header that names a caller proves nothing.
    match (visit.has_key, app.sign_in) {
        (true, SignIn::Keys) if is_browser => return Ok(pass_for_the_key(app).await),
        (true, SignIn::Keys) => return Ok(None),
        (true, SignIn::Entra) => return Err(Denial::KeyAlone),
        _ if visit.parameter("code").is_some() => return Err(Denial::WrongKey),
        _ => {}
    }
    let denied = visit.parameter("denied");
    let denied = Denial::ALL.into_iter().find(|it| Some(it.word()) == denied.as_deref());
    let (name, headers) = (cookie_name(visit), visit.headers.get_all(COOKIE));
    let mut cookies = headers.iter().flat_map(|it| it.to_str().unwrap_or_default().split(';'));
    let pass = cookies.find_map(|it| it.trim().strip_prefix(&name)?.strip_prefix('='));
    match (pass.map(check), denied) {
        // Whoever tries a key wants to know whether it is right.
        (_, Some(Denial::WrongKey)) => Err(Denial::WrongKey),
        (Some(Ok(())), _) => Ok(None),
        (_, Some(denial)) => Err(denial),
        (Some(Err(_)), None) => Err(Denial::Ended),
        (None, None) => Err(Denial::Nothing),
    }
}

/// A browser keeps a pass in place of the key. Without a sealing key, it sees the page once.
async fn pass_for_the_key(app: &App) -> Option<String> {
    let (engine, (pass, _)) = (&app.engine, app.engine.issue_pass(LONGEST_PASS).ok()?);
    let entry = AuditEntry::new(&key_holder(), Entrance::Http, "page", engine.now());
    app.prepare().await.ok()?;
    engine
        .store
        .audit(&engine.new_audit_key(), &entry.ended(AuditResult::Accepted, None))
        .await
        .ok()?;
    Some(pass)
}

/// A browser keeps one set of cookies for all the ports of a host.
fn cookie_name(visit: &Visit) -> String {
    format!("touchpaper{}", visit.url.port().map(|port| format!("-{port}")).unwrap_or_default())
}

impl Denial {
    const ALL: [Self; 5] =
        [Self::Nothing, Self::WrongKey, Self::KeyAlone, Self::WrongLink, Self::Ended];

    fn word(self) -> &'static str {
        match self {
            Self::Nothing => "nothing",
            Self::WrongKey => "key",
            Self::KeyAlone => "sign-in",
            Self::WrongLink => "link",
            Self::Ended => "ended",
        }
    }

    pub fn page(self, app: &App) -> Markup {
        let reason = match self {
            Self::Nothing => "This browser has no access to the fleet page yet.",
            Self::WrongKey => "The key in that address is wrong, or was cut off.",
            Self::KeyAlone => {
                "This service signs its users in, so the key alone does not open the page."
            }
            Self::WrongLink => "That link is not one of this service's, or was cut off.",
            Self::Ended => "Your access has expired.",
        };
        html! {
            h1 { "You need a link to see this page" }
            p { (reason) }
            p { "To get in, run this command, and open the link that it prints:" }
            pre { code { "touchpaper page" } }
            p {
                "The command needs this server's address in " code { "TOUCHPAPER_SERVER" }
                " and its key in " code { "TOUCHPAPER_KEY" } "."
                @if app.sign_in == SignIn::Entra {
                    " It also needs " code { "TOUCHPAPER_AUDIENCE" } ", and a sign-in that has the role "
                    code { "Touchpaper.Viewer" } " or a higher one."
                }
                " Whoever runs the service can give you those, or send you a link."
            }
        }
    }
}
