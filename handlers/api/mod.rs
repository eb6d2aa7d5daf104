//! The HTTP API: validates, stores the record, sends the first ticket, and answers reads.

mod audit;
mod changes;
mod doctor;
mod extract;
mod gate;
mod openapi;
mod orphans;
mod page_link;
mod pools;
mod reads;
mod routes;
mod sign_in;
mod timeline;
pub mod view;

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request};
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use http::StatusCode;
use touchpaper_cluster::Failure;
use touchpaper_cluster::limits::SUBMISSION_BYTES;
use touchpaper_operations::{API_PREFIX, App};
use tracing::Instrument;

use self::extract::Refusing;
pub use self::sign_in::key_holder;

pub fn routes(app: &Arc<App>) -> Router<Arc<App>> {
    let routes = routes::all()
        .into_iter()
        .fold(Router::new(), |router, route| {
            router.route(&route.path.clone(), route.into_handler(app.clone()))
        })
        .method_not_allowed_fallback(wrong_method)
        .layer(from_fn(in_span))
        .layer(DefaultBodyLimit::max(SUBMISSION_BYTES));
    Router::new().nest(API_PREFIX, routes).fallback(no_such_route)
}

async fn in_span(request: Request, next: Next) -> Response {
    let span = crate::runtime::invocation_span("api", request.headers());
    next.run(request).instrument(span).await
}

async fn no_such_route() -> Refusing {
    let advice = format!("The API is under {API_PREFIX}; start with {API_PREFIX}/clusters.");
    Refusing::new(
        StatusCode::NOT_FOUND,
        Failure::new("NoSuchRoute", "There is no such route.", advice),
    )
}

async fn wrong_method() -> Refusing {
    let failure = Failure::new(
        "MethodNotAllowed",
        "The route does not take this method.",
        "See the Allow header.",
    );
    Refusing::new(StatusCode::METHOD_NOT_ALLOWED, failure)
}
