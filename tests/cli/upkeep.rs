//! `backup`, `restore`, `repair` and `revoke`.

use crate::user::User;

const UP: &str = "up examples/kubernetes/cluster.yaml --sandbox";

#[test]
fn a_cluster_is_backed_up_restored_and_repaired_and_loses_a_user() {
    let user = User::new();
    user.succeed(UP);
    user.succeed("kubeconfig demo --sandbox --user ann --role view --ttl 8h --out ~/ann");
    assert!(user.succeed("status demo --sandbox").stdout.contains("ann: view"));
    let users = user.json("revoke demo ann --sandbox")["users"].to_string();
    assert!(users.contains("admin") && !users.contains("ann"), "{users}");

    let backup = user.json("backup demo --sandbox")["backups"][0]["id"].take();
    let restore = format!("restore demo --sandbox --from {}", backup.as_str().unwrap());
    assert_eq!(user.run(&restore).status, 2, "nobody confirms it");
    let ends_well = |line: &str, operation: &str| {
        let cluster = user.json(line);
        assert_eq!([&cluster["operation"], &cluster["health"]], [operation, "healthy"]);
    };
    ends_well(&format!("{restore} --yes"), "restore");
    user.succeed("sandbox fail member demo");
    ends_well("repair demo --sandbox", "repair");
}
