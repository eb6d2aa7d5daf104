//! The release workflow, and the parts of its script that need no release build.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::support::{Finished, checkout, isolated, run, tool};

fn release(builds: &Path, arguments: &[&str]) -> Finished {
    run(isolated(checkout().join(".ci/release")).env("CARGO_TARGET_DIR", builds).args(arguments))
}

#[test]
fn actionlint_accepts_the_release_workflow_and_knows_its_runners() {
    let folder = TempDir::new().unwrap();
    let lint = |workflow: &str| {
        fs::write(folder.path().join("release.yml"), workflow).unwrap();
        let mut actionlint = isolated(tool("actionlint/bin/actionlint"));
        actionlint.arg("-shellcheck").arg(tool("shellcheck/bin/shellcheck"));
        run(actionlint.arg("release.yml").current_dir(&folder))
    };
    let workflow = fs::read_to_string(checkout().join(".github/workflows/release.yml")).unwrap();
    lint(&workflow).assert_succeeded();
    lint(&workflow.replace("runner: macos-", "runner: macros-")).assert_failed_with("is unknown");
    lint(&workflow.replace("\"$TARGET\"", "$TARGET")).assert_failed_with("SC2086");
}

#[test]
fn only_the_tag_of_this_version_is_released() {
    let builds = TempDir::new().unwrap();
    release(builds.path(), &["tag", concat!("v", env!("CARGO_PKG_VERSION"))]).assert_succeeded();
    for verb in ["tag", "publish"] {
        release(builds.path(), &[verb, "v0.0.0"]).assert_failed_with("Cargo.toml has the version");
    }
}

#[test]
fn the_checksums_cover_the_zip_and_an_archive_whose_deploy_script_runs() {
    let builds = TempDir::new().unwrap();
    let dist = builds.path().join("dist");
    release(builds.path(), &["finish"]).assert_failed_with("There is no touchpaper.zip");
    fs::write(dist.join("touchpaper.zip"), "built").unwrap();
    release(builds.path(), &["finish"]).assert_succeeded();

    let verify = || run(isolated("sha256sum").args(["--check", "SHA256SUMS"]).current_dir(&dist));
    assert!(verify().assert_succeeded().stdout.contains("touchpaper-infra.tar.gz: OK"));
    fs::write(dist.join("touchpaper.zip"), "altered").unwrap();
    verify().assert_failed_with("touchpaper.zip: FAILED");

    run(isolated("tar").args(["-xzf", "touchpaper-infra.tar.gz"]).current_dir(&dist))
        .assert_succeeded();
    run(&mut isolated(dist.join("infra/deploy"))).assert_failed_with("usage:");
}
