//! Who gets into the fleet page, and what it says. `tests/conformance` tries it in a browser.

use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, Response};
use serde_json::{Value, json};
use touchpaper_azure::Precondition;
use touchpaper_host::Handler;

use crate::access::{call_as, with_entra};
use crate::apply::with;
use crate::failures::refusal;
use crate::kubernetes::small;
use crate::openshift_options::{self, OWN_GROUP};
use crate::scale::{ask, to};
use crate::support::World;

const HOUR: Duration = Duration::from_hours(1);
const BROWSER: (&str, &str) = ("sec-fetch-mode", "navigate");

async fn visit(world: &World, target: &str, headers: &[(&str, &str)]) -> Response<String> {
    let request = Request::get(target).header("host", "fleet.example");
    let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
    let front = world.host.front_router(world.handler.clone());
    let reply = front.call(request.body(Bytes::new()).unwrap()).await.unwrap();
    reply.map(|page| {
        let page = String::from_utf8(page.to_vec()).unwrap();
        let main = page.split("<main").nth(1).and_then(|it| it.split("</main>").next());
        let texts =
            main.unwrap_or_default().split('<').filter_map(|it| Some(it.split_once('>')?.1));
        Vec::from_iter(texts.flat_map(str::split_whitespace)).join(" ")
    })
}

/// The words of the page, without its markup.
async fn page(world: &World, query: &str) -> String {
    let key = world.host.function_key();
    visit(world, &format!("/api/v1/fleet?{query}"), &[("x-functions-key", &key)]).await.into_body()
}

#[track_caller]
fn assert_has(page: &str, parts: &[&str]) {
    for part in parts {
        assert!(page.contains(part), "no {part:?} in: {page}");
    }
}

/// Follows the redirect as a browser does, and gives the cookie.
async fn enter(world: &World, target: &str) -> (String, Response<String>) {
    let reply = visit(world, target, &[BROWSER]).await;
    let (address, cookie) =
        (reply.headers()["location"].to_str().unwrap(), reply.headers().get("set-cookie"));
    assert!(reply.status() == 303 && !address.contains("code=") && !address.contains("pass="));
    let cookie = cookie.map_or("", |it| it.to_str().unwrap());
    assert!(
        cookie.is_empty()
            || cookie.ends_with("; Path=/api/v1/fleet; HttpOnly; SameSite=Lax; Secure")
    );
    let cookie = format!("other=1; {}", cookie.split(';').next().unwrap());
    (cookie.clone(), visit(world, address, &[BROWSER, ("cookie", &cookie)]).await)
}

#[tokio::test]
async fn a_link_shows_the_page_for_an_hour_in_both_modes_and_opens_nothing_else() {
    for world in [World::new(), with_entra()] {
        let (_, made) = call_as(&world, "viewer", Method::POST, "/page", "").await;
        let link = made["link"].as_str().unwrap();
        let (cookie, shown) = enter(&world, link).await;
        assert_has(shown.body(), &["None yet."]);

        let pass = link.split_once('=').unwrap().1;
        for target in
            [format!("/api/v1/clusters?pass={pass}"), format!("/api/v1/clusters?code={pass}")]
        {
            assert_eq!(visit(&world, &target, &[("cookie", &cookie)]).await.status(), 401);
        }
        assert_has(
            enter(&world, &link[..link.len() - 2]).await.1.body(),
            &["was cut off", "touchpaper page"],
        );
        let other = World::with(2, |_| {});
        assert_eq!(visit(&other, link, &[]).await.status(), 401);

        for (span, status) in [(HOUR - Duration::from_secs(1), 200), (Duration::from_secs(1), 401)]
        {
            world.clock.skip_to(world.app.engine.now() + span);
            assert_eq!(visit(&world, link, &[]).await.status(), status);
            assert_eq!(
                visit(&world, "/api/v1/fleet", &[("cookie", &cookie)]).await.status(),
                status
            );
        }
        assert_has(enter(&world, link).await.1.body(), &["has expired"]);
        assert_eq!(
            call_as(&world, "viewer", Method::POST, "/page", r#"{"ttl": "13h"}"#).await.0,
            400
        );
    }
}

#[tokio::test]
async fn the_key_still_lets_one_in_and_a_stranger_is_told_how_to_get_in() {
    let (world, signed) = (World::new(), with_entra());
    let target = |world: &World| {
        let key = world.host.function_key();
        format!(
            "/api/v1/fleet?q=a&code={}",
            String::from_iter(url::form_urlencoded::byte_serialize(key.as_bytes()))
        )
    };
    assert_has(enter(&world, &target(&world)).await.1.body(), &["No cluster matches."]);
    assert_eq!(visit(&world, &target(&world), &[]).await.status(), 200);
    for (reply, reason) in [
        (visit(&world, "/api/v1/fleet", &[BROWSER]).await, "no access"),
        (visit(&world, "/api/v1/fleet", &[("x-functions-key", "wrong")]).await, "no access"),
        (enter(&world, "/api/v1/fleet?code=wrong").await.1, "key in that address is wrong"),
        (enter(&signed, &target(&signed)).await.1, "the key alone"),
    ] {
        assert_eq!(reply.status(), 401);
        assert_has(reply.body(), &[reason, "touchpaper page"]);
    }
}

#[tokio::test]
async fn the_list_is_searched_filtered_and_sorted_over_all_its_pages_from_one_listing() {
    let world = World::new();
    for index in 0..120 {
        let (name, ttl) = (format!("c{index:03}"), format!("{}m", 30 + (119 - index) * 20));
        let team = if index % 60 == 59 { "Red" } else { "Redder" };
        world
            .submit(&with(&small(""), &[("name", &name), ("ttl", &ttl), ("tags.team", team)]))
            .await;
    }
    world.wire.intercept(|request| {
        request.uri().path().contains("/clusters/").then(|| refusal(500, "Read"))
    });
    let names = async |query: &str| {
        let page = page(&world, query).await;
        let list = page.split_once("Apply").unwrap().1.split(' ');
        Vec::from_iter(
            list.filter(|it| it.len() == 4 && it[1..].parse::<u8>().is_ok() && it.starts_with('c'))
                .map(str::to_owned),
        )
    };
    let first = page(&world, "").await;
    assert_has(
        &first,
        &["Clusters 120 120 installing", "Need attention 2", "c119 expires in 30m", "Page 1 of 2"],
    );
    assert_eq!((names("").await.len(), names("page=2").await.len()), (100, 20));
    assert_eq!(names("sort=expires").await[..2], ["c119", "c118"]);
    assert_eq!(names("sort=-name&page=2").await[19], "c000");
    assert_eq!(names("tag=TEAM%3DRed").await, ["c059", "c119"]);
    assert_eq!(names("q=KUBERNETES+c11+redder&state=installing&sort=-name").await[0], "c118");
    assert_eq!(names("show=attention&utm_source=chat").await, ["c118", "c119"]);
    assert_has(&page(&world, "state=failed").await, &["No cluster matches. Show all clusters"]);
    for query in ["page=3", "page=18446744073709551615", "after=zzz"] {
        assert_has(&page(&world, query).await, &["No more clusters. Show all clusters"]);
    }
}

#[tokio::test]
async fn a_damaged_record_a_refused_message_and_a_cluster_with_huge_tags_all_show() {
    let world = World::new();
    let tags = Value::from_iter((0..30).map(|index| (format!("key{index}"), "\u{e9}".repeat(250))));
    world.submit(&small(&format!("tags: {tags}"))).await;
    let (records, nothing) = (world.records(), Default::default());
    world.submit(&with(&small(""), &[("name", "edited")])).await;
    let metadata = records.get("clusters/edited").await.unwrap().unwrap().metadata;
    for (name, metadata) in
        [("clusters/torn", &nothing), ("clusters/edited", &metadata), ("refusals/0", &nothing)]
    {
        records.put(name, "{".into(), metadata, Precondition::Always).await.unwrap();
    }
    world.send("requests", r#"{"action": "stop", "name": "absent"}"#).await;
    world.tick().await;
    let parts = [
        "torn its record is damaged",
        "edited its record is damaged",
        "2 refused messages",
        "stop absent ClusterNotFound",
        "key29=\u{e9}",
    ];
    assert_has(&page(&world, "").await, &parts);
    assert_has(&page(&world, "cluster=torn").await, &["UnreadableRecord", "Back to the fleet"]);
    for query in ["cluster=K1", "cluster=", "cluster=absent"] {
        assert_has(&page(&world, query).await, &["No such cluster", "Back to the fleet"]);
    }
}

#[tokio::test]
async fn a_failed_scale_is_named_and_its_retry_shows_the_failed_try_without_the_idle_time() {
    let world = World::new();
    world.submit(&small("ttl: 72h\ntags: {team: red}")).await;
    assert_has(&page(&world, "").await, &["in 3d 20", "general × 1", "team=red"]);
    world.settle().await;
    world
        .wire
        .intercept(|request| (request.method() == Method::PATCH).then(|| refusal(400, "Planted")));
    ask(&world, "scale", to("general", 2)).await;
    world.settle().await;
    assert_has(
        &page(&world, "").await,
        &["demo scale failed: Planted", "scale failed at ", "general × 2"],
    );
    let shown = page(&world, "cluster=demo").await;
    assert_has(&shown, &["The scale failed at ", "touchpaper retry demo", "touchpaper logs demo"]);
    assert!(!shown.contains('`'), "{shown}");

    world.wire.stop_interfering();
    world.sleep_for(5 * HOUR).await;
    ask(&world, "retry", Value::Null).await;
    world.settle().await;
    let shown = page(&world, "cluster=demo").await;
    assert_has(&shown, &["Planted, and then retried"]);
    let total = shown.split("Timeline of the scale ").nth(1).unwrap().split(' ').next().unwrap();
    assert!(total.contains('m') && !total.contains('h'), "{total}");
}

#[tokio::test]
async fn a_destroyed_cluster_says_when_and_why_it_went_and_what_was_kept() {
    let world = World::new();
    world.install(&openshift_options::with(&[OWN_GROUP, "ttl=8h"])).await;
    let disk = world.sandbox.inventory().into_keys().find(|id| id.contains("/disks/")).unwrap();
    let id = format!("{}/mine", disk.rsplit_once('/').unwrap().0);
    let body = json!({"location": "centralus", "properties": {"creationData": {"createOption": "Empty"}, "diskSizeGB": 8}});
    crate::kubernetes_later::change(&world, Method::PUT, &id, &body);
    world.sleep_for(8 * HOUR).await;
    let kept = world.expect("demo", "destroyed").await["kept"].clone();
    let shown = page(&world, "cluster=demo").await;
    assert_has(&shown, &["because it had expired", "Kept", "/disks/mine", "Removed", "-master-0"]);
    assert_has(&shown, &[&kept[0]["reason"].as_str().unwrap().replace('`', " ")[..12]]);
    assert!(!shown.contains("Expires"));
}

#[tokio::test]
async fn the_chart_adds_up_to_what_the_clusters_have_cost_destroyed_ones_too() {
    let world = World::new();
    world.install(&small("")).await;
    world.install(&with(&small(""), &[("name", "other")])).await;
    for (days, period) in [(0, "24 hours"), (3, "30 days")] {
        world.sleep_for(days * 24 * HOUR).await;
        world.destroy(if days == 0 { "other" } else { "demo" }).await;
        let costs = world.get("/cost").await;
        let total: f64 = costs["value"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["cost"]["accrued"].as_f64().unwrap())
            .sum();
        assert!(total > 0.3);
        assert_has(&page(&world, "").await, &[&format!("Spent in {period} ${total:.2}")]);
    }
}

#[tokio::test]
async fn a_check_that_meets_an_earlier_command_waits_and_reports_nothing() {
    let world = World::new();
    world.install(&crate::dcos::dev(&[])).await;
    world.sleep_for(HOUR).await;
    let commands = std::sync::Arc::new(std::sync::Mutex::new(0));
    let counted = commands.clone();
    world.wire.intercept(move |request| {
        request.uri().path().ends_with("/runCommand").then_some(())?;
        *counted.lock().unwrap() += 1;
        (*counted.lock().unwrap() <= 3).then(|| refusal(409, "Conflict"))
    });
    world.sleep_for(2 * HOUR).await;
    let (log, cluster) =
        (world.log(crate::dcos::NAME).await, world.cluster(crate::dcos::NAME).await);
    assert!(*commands.lock().unwrap() > 3 && cluster["health"] == "healthy", "{log}");
    assert!(!log.contains("ClusterUnhealthy") && !log.contains("unreachable"), "{log}");
}
