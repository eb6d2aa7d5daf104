//! Microsoft's Kusto parser judges `infra/queries`, and the alerts are held to what it finds.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::infra::module;
use crate::support::{checkout, files_under, isolated, run, tool};

fn queries() -> Vec<String> {
    let files = files_under(&checkout().join("infra/queries"));
    files.iter().map(|it| fs::read_to_string(it).unwrap()).collect()
}

/// Each query's `findings`, and the types of its result's `columns`.
fn judge(queries: &[impl AsRef<std::ffi::OsStr>]) -> Vec<Value> {
    let mut node = isolated(tool("node/bin/node"));
    node.arg(checkout().join("tests/conformance/check_queries.cjs")).args(queries);
    let ran = run(node.env("NODE_PATH", tool("kusto/node_modules")));
    let judgements: Vec<Value> = serde_json::from_str(&ran.assert_succeeded().stdout).unwrap();
    assert!(!queries.is_empty() && judgements.len() == queries.len());
    judgements
}

#[test]
fn every_query_is_sound_for_the_real_tables() {
    let queries = queries();
    for (query, judgement) in queries.iter().zip(judge(&queries)) {
        assert_eq!(judgement["findings"], json!([]), "{query}");
    }
}

#[test]
fn the_parser_finds_each_planted_mistake() {
    let planted = [
        ("AppTraces | where Message ==", "Missing expression"),
        ("AppTrace | count", "'AppTrace' does not refer to any known table"),
        ("AppTraces | where Name == 'x'", "'Name' does not refer to any known column"),
        ("AppTraces | extend line = parse_jsn(Message)", "any known function"),
        ("AppTraces | summarize count() by Properties.cluster", "'dynamic' is not allowed"),
        ("AppRequests | where Name", "must have the type bool"),
    ];
    for ((query, words), judgement) in planted.iter().zip(judge(&planted.map(|it| it.0))) {
        assert!(judgement["findings"].to_string().contains(words), "{query}: {judgement}");
    }
}

#[test]
fn each_alert_is_split_by_text_columns_of_its_query_and_names_the_cluster_if_it_can() {
    let variables = &module("monitoring")["variables"];
    let alerts = variables["logAlerts"].as_array().unwrap();
    // Bicep puts a file's text in a variable of its own.
    let query = |alert: &Value| {
        let name = alert["query"].as_str().unwrap().split('\'').nth(1).unwrap();
        variables[name].as_str().unwrap()
    };
    let queries: Vec<_> = alerts.iter().map(query).collect();
    for (alert, judgement) in alerts.iter().zip(judge(&queries)) {
        let (dimensions, columns) = (alert["by"].as_array().unwrap(), &judgement["columns"]);
        for dimension in dimensions {
            assert_eq!(columns[dimension.as_str().unwrap()], "string", "{alert}: {dimension}");
        }
        assert!(columns["cluster"].is_null() || dimensions.contains(&json!("cluster")), "{alert}");
    }
}

#[test]
fn every_message_that_a_query_looks_for_is_one_that_the_code_logs() {
    let files = ["handlers", "crates", "src"].map(|it| files_under(&checkout().join(it))).concat();
    let sources = files.iter().filter(|path| path.extension().is_some_and(|it| it == "rs"));
    let code: String = sources.map(|it| fs::read_to_string(it).unwrap()).collect();
    // A word such as "audit" may also occur where nothing is logged.
    let calls = ["info!(", "warn!(", "error!("].into_iter().flat_map(|it| code.split(it).skip(1));
    let calls: Vec<_> = calls.map(|it| it.split(';').next().unwrap()).collect();
    let queries = queries().concat();
    let sought = queries.split("line.message == \"").skip(1);
    let sought: Vec<_> = sought.map(|it| it.split('"').next().unwrap()).collect();
    assert!(!sought.is_empty());
    for message in sought {
        let quoted = format!("\"{message}\"");
        assert!(calls.iter().any(|call| call.contains(&quoted)), "nothing logs {quoted}");
    }
}

#[test]
fn the_alert_watches_every_timer() {
    let query = fs::read_to_string(checkout().join("infra/queries/timer.kql")).unwrap();
    let watched: BTreeSet<_> = query.split('"').skip(1).step_by(2).collect();
    let functions = touchpaper_handlers::FUNCTIONS.iter();
    let timers = functions.filter(|it| it.definition.contains("timerTrigger"));
    assert_eq!(watched, timers.map(|it| it.name).collect());
}
