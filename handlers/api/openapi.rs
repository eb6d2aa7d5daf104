//! Describes routes by the very types that their handlers read and write.

use std::sync::Arc;

use axum::Json;
use axum::extract::Request;
use axum::handler::Handler;
use axum::middleware::{Next, from_fn};
use axum::routing::{MethodFilter, MethodRouter, on};
use http::Method;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};
use touchpaper_cluster::limits::NAME_LENGTH;
use touchpaper_engine::AppRole;
use touchpaper_operations::wording::word;
use touchpaper_operations::{API_PREFIX, App};

use super::extract::check_query;
use super::gate::Gate;
use super::routes;
use super::view::Refused;
use crate::api::extract::Refusing;

type Describe = fn(&mut SchemaGenerator) -> Schema;

const JSON: &str = "application/json";

pub struct Route {
    pub path: String,
    handler: MethodRouter<Arc<App>>,
    method: Method,
    id: &'static str,
    summary: &'static str,
    gate: Gate,
    query: Option<Describe>,
    body: Vec<(&'static str, Describe)>,
    replies: Vec<(u16, &'static str, Describe)>,
}

impl Route {
    pub fn new<T: 'static>(
        method: Method,
        path: &str,
        id: &'static str,
        handler: impl Handler<T, Arc<App>>,
    ) -> Self {
        let filter = MethodFilter::try_from(method.clone()).expect("routes have standard methods");
        Self {
            path: path.to_owned(),
            handler: on(filter, handler),
            method,
            id,
            summary: "",
            // A route that says nothing of its callers is the admins', and is audited.
            gate: Gate { role: AppRole::Admin, action: Some(id), takes_fields: false },
            query: None,
            body: Vec::new(),
            replies: Vec::new(),
        }
    }

    pub fn says(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    /// It changes nothing, and hands out no credential.
    pub fn read_by(self, role: AppRole) -> Self {
        Self { gate: Gate { role, action: None, ..self.gate }, ..self }
    }

    /// `action` is its name in the audit log.
    pub fn audited(self, action: &'static str, role: AppRole) -> Self {
        Self { gate: Gate { role, action: Some(action), ..self.gate }, ..self }
    }

    pub fn query<T: JsonSchema>(self) -> Self {
        Self { query: Some(T::json_schema), ..self }
    }

    pub fn takes(self, body: Option<Describe>) -> Self {
        let gate = Gate { takes_fields: body.is_some(), ..self.gate };
        Self { body: Vec::from_iter(body.map(|describe| (JSON, describe))), gate, ..self }
    }

    /// The format is told by content, so the media type is only a hint.
    pub fn takes_a_file(self) -> Self {
        let object: Describe =
            |_| json_schema!({"type": "object", "description": "A cluster file or an apimodel"});
        let text: Describe = |_| json_schema!({"type": "string", "description": "A file in any format that `touchpaper up` reads"});
        Self { body: vec![(JSON, object), ("text/plain", text)], ..self }
    }

    pub fn answers<T: JsonSchema>(self, statuses: &[u16]) -> Self {
        let reply = |status: &u16| (*status, JSON, SchemaGenerator::subschema_for::<T> as Describe);
        Self { replies: statuses.iter().map(reply).collect(), ..self }
    }

    /// It refuses any query parameter that the document does not give the route.
    pub fn into_handler(self, app: Arc<App>) -> MethodRouter<Arc<App>> {
        let Self { query, gate, handler, .. } = self;
        let handler =
            handler.route_layer(from_fn(move |request: Request, next: Next| async move {
                if let Some(given) = request.uri().query() {
                    let schema = query.map(|describe| describe(&mut SchemaGenerator::default()));
                    let known = schema.as_ref().and_then(|it| it.get("properties")?.as_object());
                    check_query(
                        given,
                        &Vec::from_iter(known.into_iter().flatten().map(|it| &**it.0)),
                    )?;
                }
                Ok::<_, Refusing>(next.run(request).await)
            }));
        handler.route_layer(from_fn(move |request, next| gate.pass(app.clone(), request, next)))
    }

    fn describe(&self, schemas: &mut SchemaGenerator) -> Value {
        let mut responses = Map::new();
        for (status, media, describe) in &self.replies {
            let reason = http::StatusCode::from_u16(*status)
                .ok()
                .and_then(|status| status.canonical_reason());
            let mut response = json!({"description": reason});
            if *status != 204 {
                response["content"] = json!({*media: {"schema": describe(schemas)}});
            }
            responses.insert(status.to_string(), response);
        }
        let error = json!({JSON: {"schema": schemas.subschema_for::<Refused>()}});
        responses.insert(
            "401".into(),
            json!({"description": "The key or the sign-in is missing or wrong"}),
        );
        responses.insert(
            "4XX".into(),
            json!({"description": "Refused. Nothing was stored", "content": error}),
        );
        responses.insert(
            "5XX".into(),
            json!({"description": "The app's own storage failed", "content": error}),
        );

        let mut operation = json!({"operationId": self.id, "summary": self.summary, "parameters": self.parameters(schemas), "responses": responses});
        operation["description"] =
            format!("With Entra, it needs the role `{}`.", word(self.gate.role)).into();
        if !self.body.is_empty() {
            let content: Value = self
                .body
                .iter()
                .map(|(media, describe)| (*media, json!({"schema": describe(schemas)})))
                .collect();
            operation["requestBody"] = json!({"required": true, "content": content});
        }
        operation
    }

    fn parameters(&self, schemas: &mut SchemaGenerator) -> Vec<Value> {
        let text =
            json!({"type": "string", "pattern": "^[a-z][a-z0-9.-]*$", "maxLength": NAME_LENGTH});
        let name = json!({"name": "name", "in": "path", "required": true, "schema": text, "example": "demo"});
        let query = self.query.map(|describe| describe(schemas).to_value()).unwrap_or_default();
        let fields = query["properties"].as_object().into_iter().flatten().map(|(name, field)| {
            let kind = if field["type"] == "boolean" { "boolean" } else { "string" };
            json!({"name": name, "in": "query", "description": field["description"], "schema": {"type": kind}})
        });
        self.path.contains("{name}").then_some(name).into_iter().chain(fields).collect()
    }
}

pub fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|it| it.definitions_path = "/components/schemas".into());
    let mut schemas = settings.for_serialize().into_generator();
    let mut paths = json!({});
    for route in routes::all() {
        paths[route.path][route.method.as_str().to_lowercase()] = route.describe(&mut schemas);
    }
    let page =
        json!({"description": "A page", "content": {"text/html": {"schema": {"type": "string"}}}});
    paths["/fleet"]["get"] = json!({
        "operationId": "getFleetPage",
        "summary": "Shows the clusters in a browser, to whoever has the key or a link from `/page`",
        "responses": {"200": page, "401": page, "404": page, "5XX": page},
    });
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Touchpaper", "version": "1", "license": {"name": "Apache-2.0"}},
        "servers": [{"url": API_PREFIX}],
        "security": [{"key": []}, {"key": [], "entra": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {
                "key": {"type": "apiKey", "in": "header", "name": "x-functions-key"},
                "entra": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"},
            },
            "schemas": schemas.take_definitions(true),
        },
    })
}

pub async fn serve() -> Json<Value> {
    Json(document())
}
