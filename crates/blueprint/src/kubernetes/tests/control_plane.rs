//! Who starts the cluster, and who joins it.

use super::*;

#[test]
fn every_machine_is_made_in_one_round_and_no_members_model_can_start_a_cluster() {
    let install = Install::of("controlPlane: {count: 3}\npools: [{name: web}]");
    assert_eq!(
        install.steps(),
        "preflight network render roles start-pools control-plane members pools ready"
    );
    let set = install.resource("control-plane", "ScaleSets", "control-plane-012345");
    assert_eq!(set["sku"]["capacity"], 3);
    assert_eq!(set["properties"]["overprovision"], false);
    let extension = model(set).at("/extensionProfile/extensions/0");
    assert_eq!(extension["name"], BOOT_EXTENSION);
    assert_eq!(install.files("control-plane", extension), ["/opt/touchpaper/prepare.sh"]);
}

#[test]
fn of_the_members_only_the_first_is_told_to_init_and_each_waits_for_the_one_before() {
    let install = Install::of("controlPlane: {count: 3}");
    let members = ["a", "b", "c"].map(String::from);
    let told = members.each_ref().map(|node| {
        let (secrets, access) = (&install.secrets, &Default::default());
        let orders = Orders { members: &members, node, secrets, access };
        let command = install.blueprint().command(&Script::Members(Start::Init), orders).unwrap();
        ["start", "before"].map(|name| {
            let path = format!(" /etc/touchpaper/{name} ");
            decoded(command.secrets.iter().find_map(|it| it.1.split_once(&path)).unwrap().1)
        })
    });
    assert_eq!(told, [["init\n", ""], ["join\n", "a"], ["join\n", "b"]]);
}

#[test]
fn single_machines_are_spread_over_the_zones() {
    let install =
        Install::of("controlPlane: {count: 5, placement: virtualMachines, zones: [1, 2, 3]}");
    let machines = install.resources("control-plane", "/virtualMachines");
    assert_eq!(
        Vec::from_iter(machines.iter().map(|it| it.text("/zones/0"))),
        ["1", "2", "3", "1", "2"]
    );
    assert_eq!(install.resources("control-plane", "/extensions").len(), 5);
}

#[test]
fn etcd_has_its_own_disk_and_even_one_member_is_behind_the_internal_balancer() {
    let install = Install::of("controlPlane: {count: 1, etcdDiskGB: 64}");
    let set = install.resources("control-plane", "ScaleSets")[0];
    let disk = model(set).at("/storageProfile/dataDisks/0");
    assert_eq!(
        (&disk["lun"], &disk["diskSizeGB"], &disk["caching"]),
        (&json!(0), &json!(64), &json!("None"))
    );
    assert!(
        backend_pools(interface(set).at("/ipConfigurations/0")).contains(&"control-plane-internal")
    );
}
