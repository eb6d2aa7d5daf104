//! The fleet page. It is anonymous to the host, so that it can tell a stranger how to get in, and it
//! checks each visitor itself. The templates escape all text.
//!
//! Its second output is never set. It only makes the host wrap each request in an invocation, which says
//! whether the request's key is right.

mod access;
mod attention;
mod cluster;
mod fleet;
mod frame;
mod list;
mod pieces;
mod selection;
mod spend;

use http::StatusCode;
use maud::html;
use touchpaper_engine::Error;
use touchpaper_operations::App;

pub use self::access::{LONGEST_PASS, link_with};
use self::frame::Frame;
use self::selection::Selection;
use crate::runtime::{Reply, Visit};
use crate::view::ClusterView;

pub async fn run(app: &App, visit: Visit) -> Reply {
    let frame = Frame { now: app.engine.now() };
    let admission = access::judge(app, &visit).await;
    let mut reply = match (&admission.redirect, admission.denial) {
        (Some(address), _) => frame::redirect(address),
        (_, Some(denial)) => frame.around(StatusCode::UNAUTHORIZED, "No access", denial.page(app)),
        _ => show(app, &frame, &visit).await.unwrap_or_else(|error| trouble(&frame, &error)),
    };
    reply.headers.extend(admission.cookie.map(|cookie| ("set-cookie", cookie)));
    reply
}

async fn show(app: &App, frame: &Frame, visit: &Visit) -> Result<Reply, Error> {
    app.prepare().await?;
    let Some(name) = visit.parameter("cluster") else {
        let page = fleet::page(app, frame, &Selection::of(visit)).await?;
        return Ok(frame.around(StatusCode::OK, "Fleet", page));
    };
    let record = match touchpaper_cluster::check_name(&name) {
        Ok(()) => app.engine.store.find(&name).await?,
        Err(_) => None,
    };
    Ok(match record {
        Some(record) => {
            let events = Vec::from_iter(record.events.iter().rev());
            let page = cluster::page(frame, &ClusterView::of(app, &record), &events);
            frame.around(StatusCode::OK, &name, page)
        }
        None => {
            let page = html! {
                h1 { "No such cluster" }
                p { "There is no cluster named “" (format!("{name:.80}")) "”." }
                (pieces::way_back())
            };
            frame.around(StatusCode::NOT_FOUND, "No such cluster", page)
        }
    })
}

fn trouble(frame: &Frame, error: &Error) -> Reply {
    let failure = error.failure();
    tracing::error!(code = failure.code, message = failure.message, "request failed");
    let status = match error {
        Error::Fatal(_) => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    let page = html! {
        h1 { "This cannot be shown" }
        section.error { (pieces::failure(&failure)) }
        (pieces::way_back())
    };
    frame.around(status, "This cannot be shown", page)
}
