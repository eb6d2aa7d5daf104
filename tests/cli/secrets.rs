//! Secrets in files, in the environment and in Key Vault, with no Azure at hand.

use std::fs;

use serde_json::{Value, json};

use crate::user::User;

const FILE: &str = "
apiVersion: touchpaper/v1
distribution: kubernetes
name: demo
region: centralus
identity: {clientId: 5a4db0c5-0000-4000-8000-000000000002, clientSecret: {fromFile: secret.txt}}
registry: {server: a.example, username: me, password: {fromEnv: REGISTRY_PASSWORD}}
encryption: {key: {fromKeyVault: 'https://team.vault.azure.net/secrets/etcd'}}
";

#[test]
fn files_and_variables_are_read_here_and_key_vault_is_left_for_the_app() {
    let user = User::new();
    fs::write(user.path("cluster.yaml"), FILE).unwrap();
    let lacking = user.run("validate ~/cluster.yaml");
    assert_ne!(lacking.status, 0);
    for sign in ["secret.txt", "REGISTRY_PASSWORD, which is not set"] {
        assert!(lacking.stderr.contains(sign), "{}", lacking.stderr);
    }

    fs::write(user.path("secret.txt"), "\u{feff}hunter2\r\n").unwrap();
    let run = |line| user.command(line).env("REGISTRY_PASSWORD", "hunter3").output().unwrap();
    assert!(run("validate ~/cluster.yaml").status.success());
    let file: Value = serde_json::from_slice(&run("convert ~/cluster.yaml --json").stdout).unwrap();
    assert_eq!(file["identity"]["clientSecret"], "hunter2");
    assert_eq!(file["registry"]["password"], "hunter3");
    let reference = json!({"fromKeyVault": "https://team.vault.azure.net/secrets/etcd"});
    assert_eq!(file["encryption"]["key"], reference);

    let plan = "plan ~/cluster.yaml --sandbox --set registry.password=hunter3";
    assert!(user.start(plan).progress_until("does not have your vaults"));

    let rendered = run("render ~/cluster.yaml --out ~/out");
    assert!(String::from_utf8_lossy(&rendered.stderr).contains("encryption.key"));
    assert!(!rendered.status.success() && !user.path("out").exists());
}
