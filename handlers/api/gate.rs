//! Stands before every route. It checks the caller's role, and enters in the audit log each request that
//! changes something or reads a credential.

use std::sync::Arc;

use axum::body::to_bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Map, Value};
use touchpaper_cluster::Failure;
use touchpaper_engine::{AppRole, AuditEntry, AuditResult, Entrance};
use touchpaper_operations::messages::echo;
use touchpaper_operations::{App, audit};

use super::extract::{Body, Refusing};
use super::{doctor, sign_in};

#[derive(Clone, Copy)]
pub struct Gate {
    pub role: AppRole,
    /// Its name in the audit log. `None` for a route that only reads.
    pub action: Option<&'static str>,
    /// Its body is a JSON object of fields, and not a cluster file.
    pub takes_fields: bool,
}

impl Gate {
    pub async fn pass(
        self,
        app: Arc<App>,
        request: Request,
        next: Next,
    ) -> Result<Response, Refusing> {
        let caller = sign_in::caller(&app, request.headers());
        let admitted = match &caller {
            Some(caller) => sign_in::require(caller, self.role),
            None => Err(sign_in::not_signed_in()),
        };
        // The doctor reports on broken storage itself.
        if request.uri().path() != doctor::PATH {
            app.prepare().await?;
        }
        let Some(action) = self.action else {
            admitted?;
            return Ok(next.run(request).await);
        };
        let (engine, caller) = (&app.engine, caller.unwrap_or_else(sign_in::key_holder));
        let mut entry = AuditEntry::new(&caller, Entrance::Http, action, engine.now());
        let (key, request) = (engine.new_audit_key(), self.describe(request, &mut entry).await);
        let response = match admitted.and(request) {
            Ok(request) => {
                // Nothing is done for a request that could not be entered.
                engine.store.audit(&key, &entry).await?;
                next.run(request).await
            }
            Err(refusal) => refusal.into_response(),
        };
        let (parts, body) = response.into_parts();
        let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
        let entry = ended(entry, parts.status, &serde_json::from_slice(&body).unwrap_or_default());
        engine.store.audit_result(&key, &entry).await;
        Ok(Response::from_parts(parts, body.into()))
    }

    /// Enters what the request is about, and gives the request back.
    async fn describe(self, request: Request, entry: &mut AuditEntry) -> Result<Request, Refusing> {
        let (mut parts, mut body) = request.into_parts();
        let name =
            Path::<String>::from_request_parts(&mut parts, &()).await.ok().map(|it| echo(&it));
        match parts.uri.path().starts_with("/pools/") {
            true => entry.pool = name,
            false => entry.name = name,
        }
        let query = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let query = query.map(|(key, value)| (key.into_owned(), Value::from(value)));
        entry.fields = audit::fields(&Map::from_iter(query));
        if self.takes_fields {
            let Body(bytes) =
                Body::from_request(Request::from_parts(parts.clone(), body), &()).await?;
            entry.fields.extend(audit::fields(&serde_json::from_slice(&bytes).unwrap_or_default()));
            body = bytes.into();
        }
        Ok(Request::from_parts(parts, body))
    }
}

fn ended(mut entry: AuditEntry, status: http::StatusCode, reply: &Value) -> AuditEntry {
    if !status.is_success() {
        let result =
            if status.is_client_error() { AuditResult::Refused } else { AuditResult::Failed };
        return entry.ended(result, Failure::deserialize(&reply["error"]).ok().as_ref());
    }
    let cluster = reply.get("cluster").unwrap_or(reply);
    if let Some(uid) = cluster["uid"].as_str() {
        (entry.name, entry.uid) =
            (cluster["name"].as_str().map(str::to_owned), Some(uid.to_owned()));
    }
    // A request for a credential may leave these to their defaults.
    for key in ["user", "role"] {
        entry.fields.extend(reply[key].as_str().map(|it| (key.to_owned(), it.to_owned())));
    }
    entry.ended(AuditResult::Accepted, None)
}
