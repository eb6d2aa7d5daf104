//! What every page has around its content. It needs nothing from any other address.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::StatusCode;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use time::OffsetDateTime;
use touchpaper_operations::wording::time;

use crate::runtime::Reply;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("refresh.js");

pub struct Frame {
    pub now: OffsetDateTime,
}

impl Frame {
    pub fn around(&self, status: StatusCode, title: &str, content: Markup) -> Reply {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (title) " · Touchpaper" }
                    link rel="icon" href="data:,";
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    header {
                        a.home href="?" { "Touchpaper" }
                        span #as-of { "As of " (time(self.now)) }
                        p #stale role="alert" {}
                    }
                    main data-status=(status.as_u16()) { (content) }
                    script { (PreEscaped(SCRIPT)) }
                }
            }
        };
        let hash = |text: &str| BASE64_STANDARD.encode(digest(&SHA256, text.as_bytes()));
        let policy = format!(
            "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; connect-src 'self'; \
             img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
            hash(STYLE),
            hash(SCRIPT),
        );
        reply(status, ("content-security-policy", policy), page.into_string())
    }
}

pub fn redirect(address: &str) -> Reply {
    reply(StatusCode::SEE_OTHER, ("location", address.to_owned()), String::new())
}

fn reply(status: StatusCode, header: (&'static str, String), body: String) -> Reply {
    let always = [
        ("content-type", "text/html; charset=utf-8"),
        ("referrer-policy", "no-referrer"),
        ("cache-control", "no-store"),
        ("x-content-type-options", "nosniff"),
    ];
    let mut headers = BTreeMap::from(always.map(|(name, value)| (name, value.to_owned())));
    headers.extend([header]);
    Reply { status_code: status.as_u16(), headers, body }
}
