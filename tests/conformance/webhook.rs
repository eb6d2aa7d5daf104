//! The Standard Webhooks project's own library judges what a sandbox sends.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::interfaces::{Child, Served};
use crate::support::{checkout, isolated, run, tool};

#[test]
fn each_event_is_signed_with_every_secret_and_a_receiver_that_hangs_holds_up_nothing() {
    let secrets = [1, 2, 3].map(|byte| format!("whsec_{}", BASE64_STANDARD.encode([byte; 32])));
    for manner in ["answer", "hang"] {
        let mut receiver = isolated(tool("node/bin/node"));
        receiver
            .arg(checkout().join("tests/conformance/webhook_receiver.cjs"))
            .arg(manner)
            .args(&secrets);
        receiver.env("NODE_PATH", tool("playwright/node_modules")).stdout(Stdio::piped());
        let mut receiver = Child(receiver.spawn().unwrap());
        let mut lines =
            BufReader::new(receiver.0.stdout.take().unwrap()).lines().map(Result::unwrap);
        let url = format!("http://127.0.0.1:{}/", lines.next().unwrap());
        let sandbox = Served::with(&[
            ("TOUCHPAPER_WEBHOOK_URL", &url),
            ("TOUCHPAPER_WEBHOOK_SECRET", &secrets[..2].join(",")),
        ]);
        for line in ["up examples/dcos/cluster.yaml --name demo", "destroy demo --yes"] {
            run(&mut sandbox.command(line)).assert_succeeded();
        }
        for kind in ["ready", "destroyed"] {
            let line = lines.find(|line| line.contains(kind)).unwrap();
            assert_eq!(line, format!("touchpaper.cluster.{kind} true,true,false"));
        }
    }
}
