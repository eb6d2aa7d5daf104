//! The real binary and kubectl, run as on a laptop. Only a proxy and its authority set them apart.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::cloud::Cloud;
use crate::network::{PUBLIC_RANGE, STAMP_DOMAIN, WIRE_SERVER};
use crate::programs::{cached, shell, succeed};
use crate::say;

pub const CLUSTER: &str = "real";

pub struct User<'a>(&'a Cloud);

impl<'a> User<'a> {
    pub fn new(cloud: &'a Cloud, keys: &str) -> Self {
        fs::write(cloud.folder.join("ca.pem"), cloud.sandbox.ca_pem()).unwrap();
        let resolver = cloud.folder.join("resolv.conf");
        fs::write(&resolver, format!("nameserver {WIRE_SERVER}\n")).unwrap();
        succeed(Command::new("mount").arg("--bind").arg(resolver).arg("/etc/resolv.conf"));
        let user = Self(cloud);
        user.write_file(keys);
        user
    }

    /// `keys` are those of a cluster file, apart from the ones that every test has.
    pub fn write_file(&self, keys: &str) {
        let cloud = self.0;
        let subscription = cloud.sandbox.account().subscription_id;
        let version = if keys.starts_with("version:") { "" } else { "version: 1.34.3\n" };
        let place = match self.stamp() {
            Some(arm) => format!("cloud: AzureStackCloud\narmEndpoint: {arm}\nregion: local"),
            None => "region: centralus".to_owned(),
        };
        let file = format!(
            "apiVersion: touchpaper/v1\ndistribution: kubernetes\nname: {CLUSTER}\n{place}\n\
             subscription: {subscription}\n{version}timeouts: {{machines: {minutes}m, cluster: {minutes}m}}\n{keys}\n",
            minutes = 25 * cloud.clock.slowdown
        );
        fs::write(cloud.folder.join("cluster.yaml"), file).unwrap();
    }

    /// Its ARM, if the test has made the sandbox a stamp.
    fn stamp(&self) -> Option<String> {
        let stamp = self.0.sandbox.stamp_at(&format!("management.{STAMP_DOMAIN}"))?;
        Some(format!("https://{}", stamp.arm_host))
    }

    pub fn status(&self) -> Value {
        self.touchpaper(&format!("status {CLUSTER}")).1
    }

    /// Whether it succeeded, and the cluster as it printed it.
    pub fn touchpaper(&self, line: &str) -> (bool, Value) {
        let account = self.0.sandbox.account();
        let mut command = self.command(env!("CARGO_BIN_EXE_touchpaper").into());
        command.args(line.split(' ')).args(["--json", "--identity", "secret"]).envs([
            ("AZURE_TENANT_ID", account.tenant_id),
            ("AZURE_CLIENT_ID", account.app.client_id),
            ("AZURE_CLIENT_SECRET", account.app.client_secret),
            ("SSL_CERT_FILE", "ca.pem".to_owned()),
            ("HTTPS_PROXY", format!("http://{}", self.0.proxy)),
            ("NO_PROXY", PUBLIC_RANGE.to_owned()),
        ]);
        if let Some(arm) = self.stamp() {
            command.envs([("TOUCHPAPER_CLOUD", &*arm), ("AZURE_TENANT_ID", "adfs")]);
        }
        let output = command.stderr(Stdio::inherit()).output().unwrap();
        (output.status.success(), serde_json::from_slice(&output.stdout).unwrap())
    }

    /// Gives the cluster's error, which is null unless `state` is `failed`.
    #[track_caller]
    pub fn reach(&self, state: &str, line: &str) -> Value {
        say(&format!("$ touchpaper {line}"));
        let (succeeded, cluster) = self.touchpaper(line);
        say(&format!("The cluster is {}", cluster["state"]));
        assert!(cluster["state"] == state && succeeded == (state != "failed"), "{cluster:#}");
        cluster["error"].clone()
    }

    /// With the kubeconfig that `up` saved.
    pub fn kubectl(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(cached("conda/env/bin/kubectl"));
        command
            .env("KUBECONFIG", format!(".touchpaper/azure/kubeconfigs/{CLUSTER}"))
            .args(arguments);
        command
    }

    #[track_caller]
    pub fn ask(&self, line: &str) -> String {
        succeed(&mut self.kubectl(&Vec::from_iter(line.split(' '))))
    }

    fn command(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", &self.0.folder).current_dir(&self.0.folder);
        command
    }
}

impl Drop for User<'_> {
    fn drop(&mut self) {
        shell("umount /etc/resolv.conf");
    }
}
