//! Every route, once. The router and the OpenAPI document are both made from this table.

use http::Method;
use schemars::SchemaGenerator;
use touchpaper_engine::AppRole::{Admin, Member, Viewer};
use touchpaper_engine::{AuditEntry, Event, Refusal};
use touchpaper_operations::doctor::Check;
use touchpaper_operations::requests::pools::{ClaimId, Claiming};
use touchpaper_operations::requests::{Plan, VERBS, Wanted};

use super::audit;
use super::changes::{self, Planned, Supplied, Target};
use super::doctor::{self, Focus};
use super::openapi::{self, Route};
use super::orphans::{self, Deletion, Found, Search};
use super::page_link::{self, PageLink};
use super::pools::{self, ClaimView, PoolView};
use super::reads::{self, Paging, Selection, Which};
use super::view::{ClusterFile, ClusterView, Credentials, Page};

pub fn all() -> Vec<Route> {
    let verbs = VERBS.iter().map(|verb| {
        let handler = |app, asked, name, body| changes::verb(verb, app, asked, name, body);
        Route::new(Method::POST, &format!("/clusters/{{name}}/{}", verb.name), verb.name, handler)
            .audited(verb.name, Member)
            .says(verb.summary)
            .takes(verb.fields)
            .answers::<ClusterView>(&[verb.status.as_u16()])
    });
    let others = [
        Route::new(Method::GET, "/clusters", "listClusters", reads::clusters).read_by(Viewer)
            .says("Lists the clusters, by name")
            .query::<Selection>()
            .answers::<Page<ClusterView>>(&[200]),
        Route::new(Method::PUT, "/clusters/{name}", "install", changes::install).audited("install", Member)
            .says("Installs a cluster. 200 means that it is identical to the stored one")
            .query::<Supplied>()
            .takes_a_file()
            .answers::<ClusterView>(&[200, 202]),
        Route::new(Method::GET, "/clusters/{name}", "getCluster", reads::cluster).read_by(Viewer)
            .says("Reads a cluster. A destroyed one answers until its name is used again")
            .query::<Which>()
            .answers::<ClusterView>(&[200]),
        Route::new(Method::DELETE, "/clusters/{name}", "destroy", changes::destroy).audited("destroy", Member)
            .says("Removes all that is the cluster's, unless it is protected")
            .query::<Target>()
            .answers::<ClusterView>(&[202, 204]),
        Route::new(Method::GET, "/clusters/{name}/events", "listEvents", reads::events).read_by(Viewer)
            .says("Reads the cluster's latest events, oldest first")
            .answers::<Page<Event>>(&[200]),
        Route::new(
            Method::POST,
            "/clusters/{name}/credentials",
            "getCredentials",
            reads::credentials,
        ).audited("credentials", Member)
        .says("Makes a credential for a user")
        .takes(Some(SchemaGenerator::subschema_for::<Wanted>))
        .answers::<Credentials>(&[200]),
        Route::new(Method::POST, "/clusters/{name}/plan", "plan", changes::plan).read_by(Member)
            .says("Runs preflight and lists what the file would make and change. Writes nothing")
            .query::<Planned>()
            .takes_a_file()
            .answers::<Plan>(&[200]),
        Route::new(Method::GET, "/clusters/{name}/file", "getFile", reads::file).read_by(Member)
            .says("Reads the cluster's file as it now stands, without secrets")
            .answers::<ClusterFile>(&[200]),
        Route::new(Method::POST, "/clusters/{name}/apply", "apply", changes::apply).audited("apply", Member)
            .says("Installs the cluster, or changes it to the file. 200 means that no operation had to start")
            .query::<Supplied>()
            .takes_a_file()
            .answers::<ClusterView>(&[200, 202]),
        Route::new(Method::POST, "/clusters/{name}/upgrade", "upgrade", changes::upgrade).audited("upgrade", Member)
            .says("Changes a cluster that exists to the file. 200 means that no operation had to start")
            .query::<Supplied>()
            .takes_a_file()
            .answers::<ClusterView>(&[200, 202]),
        Route::new(Method::GET, "/cost", "listCosts", reads::cost).read_by(Viewer)
            .says("Lists what the clusters have cost, destroyed ones too, without their steps")
            .query::<Selection>()
            .answers::<Page<ClusterView>>(&[200]),
        Route::new(Method::GET, "/pools", "listPools", pools::list).read_by(Viewer)
            .says("Lists the pools of clusters, by name")
            .query::<Paging>()
            .answers::<Page<PoolView>>(&[200]),
        Route::new(Method::GET, "/pools/{name}", "getPool", pools::get).read_by(Viewer)
            .says("Reads a pool. A destroyed one answers until its name is used again")
            .answers::<PoolView>(&[200]),
        Route::new(Method::POST, "/pools/{name}/apply", "applyPool", pools::apply).audited("apply", Member)
            .says("Makes the pool, or changes it to the file. 200 means that it is identical")
            .query::<Supplied>()
            .takes_a_file()
            .answers::<PoolView>(&[200, 202]),
        Route::new(Method::POST, "/pools/{name}/plan", "planPool", pools::plan).read_by(Member)
            .says("Plans one of the pool's clusters, and lists how the file differs. Writes nothing")
            .query::<Supplied>()
            .takes_a_file()
            .answers::<Plan>(&[200]),
        Route::new(Method::DELETE, "/pools/{name}", "destroyPool", pools::destroy).audited("destroy", Member)
            .says("Removes the pool and its unclaimed clusters")
            .answers::<PoolView>(&[202]),
        Route::new(Method::POST, "/pools/{name}/claim", "claim", pools::claim).audited("claim", Member)
            .says("Hands out a cluster. After 202, the claim waits its turn")
            .takes(Some(SchemaGenerator::subschema_for::<Claiming>))
            .answers::<ClaimView>(&[200, 202]),
        Route::new(Method::GET, "/pools/{name}/claim", "getClaim", pools::get_claim).read_by(Member)
            .says("Reads a claim of the caller's. One that has ended, or never was, is `cancelled`")
            .query::<ClaimId>()
            .answers::<ClaimView>(&[200]),
        Route::new(Method::POST, "/pools/{name}/cancel", "cancel", pools::cancel).audited("cancel", Member)
            .says("Ends a claim that waits, or destroys its cluster")
            .takes(Some(SchemaGenerator::subschema_for::<ClaimId>))
            .answers::<ClaimView>(&[202]),
        Route::new(Method::GET, "/refusals", "listRefusals", reads::refusals).read_by(Viewer)
            .says("Lists the refused messages, newest first")
            .query::<Paging>()
            .answers::<Page<Refusal>>(&[200]),
        Route::new(Method::GET, "/orphans", "listOrphans", orphans::list).read_by(Viewer)
            .says("Searches Azure for what has Touchpaper's tag but no record")
            .query::<Search>()
            .answers::<Found>(&[200]),
        Route::new(Method::DELETE, "/orphans", "deleteOrphans", orphans::delete).audited("deleteOrphans", Admin)
            .says("Starts deleting the orphans of one uid, and lists those that were still there")
            .query::<Deletion>()
            .answers::<Found>(&[202]),
        Route::new(Method::GET, doctor::PATH, "examine", doctor::examine).read_by(Viewer)
            .says("Tries the app's identity, storage, queues and rights")
            .query::<Focus>()
            .answers::<Page<Check>>(&[200]),
        Route::new(Method::GET, "/audit", "listAudit", audit::list).read_by(Admin)
            .says("Lists who has changed something or read a credential, newest first")
            .query::<audit::Search>()
            .answers::<Page<AuditEntry>>(&[200]),
        Route::new(Method::POST, "/page", "getPageLink", page_link::make).audited("page", Viewer)
            .says("Makes a link to the fleet page, which only reads, and ends by itself")
            .takes(Some(SchemaGenerator::subschema_for::<page_link::Wanted>))
            .answers::<PageLink>(&[200]),
        Route::new(Method::GET, "/openapi.json", "getOpenApi", openapi::serve).read_by(Viewer)
            .says("Reads this document")
            .answers::<serde_json::Value>(&[200]),
    ];
    others.into_iter().chain(verbs).collect()
}
