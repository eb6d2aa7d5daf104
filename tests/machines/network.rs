//! The virtual network: a router with DHCP, DNS and the load balancers. As on Azure, guests reach
//! each other only through it, and only by their own addresses.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::Child;
use std::time::Duration;

use ipnet::Ipv4Net;
use touchpaper_sandbox::guests::{Forwarding, Probe};

use crate::machine::Machine;
use crate::programs::{shell, unpacked};
use crate::qemu::{mac, tap};
use crate::say;

pub const WIRE_SERVER: Ipv4Addr = Ipv4Addr::new(168, 63, 129, 16);
pub const METADATA: Ipv4Addr = Ipv4Addr::new(169, 254, 169, 254);
/// Every name that is not a public address's or a stamp's leads here.
pub const MIRRORS: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 1);
/// The hosts of a stamp of Azure Stack Hub, which all end in its domain.
pub const STAMP: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 2);
pub const STAMP_DOMAIN: &str = "local.azurestack.external";
/// The sandbox's public addresses.
pub const PUBLIC_RANGE: &str = "198.18.0.0/15";
/// Where the product and kubectl call from.
pub const USER: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 10);

pub struct Network {
    rules: String,
    names: String,
    dnsmasq: Option<Child>,
}

impl Network {
    pub fn new() -> Self {
        // The suite changes the firewall and the mounts, which must not be this machine's.
        let host = std::env::var("TOUCHPAPER_HOST_NAMESPACES").unwrap_or_default();
        let own = shell("readlink /proc/self/ns/net /proc/self/ns/mnt");
        assert!(
            !host.is_empty() && own.lines().all(|namespace| !host.contains(namespace)),
            "start the suite with tests/machines/run, which gives it a network of its own"
        );
        shell(&format!(
            "ip link set lo up
            for address in {WIRE_SERVER} {METADATA} {MIRRORS} {STAMP} {USER}; do ip address replace $address dev lo; done
            ip link add router up type bridge
            ip route add {PUBLIC_RANGE} dev router src {USER}
            cd /proc/sys/net
            echo 1 | tee ipv4/ip_forward ipv4/conf/router/proxy_arp_pvlan
            echo 0 | tee ipv4/conf/all/send_redirects ipv4/conf/router/send_redirects ipv4/neigh/router/proxy_delay
            [ ! -d bridge ] || echo 0 >bridge/bridge-nf-call-iptables"
        ));
        Self { rules: String::new(), names: String::new(), dnsmasq: None }
    }

    /// Each forwarding must hold only its healthy backends. `public` has names and their addresses.
    pub fn follow(
        &mut self,
        machines: &[Machine],
        forwardings: &[Forwarding],
        public: &[(String, String)],
    ) {
        let rules = rules(machines, forwardings);
        if rules != self.rules {
            for Forwarding { frontend, backends, .. } in forwardings {
                say(&format!("{frontend} forwards to {backends:?}"));
            }
            shell(&format!("nft -f - <<'END'\n{rules}\nEND"));
            self.rules = rules;
        }
        let names = dnsmasq_flags(machines, public);
        if names != self.names {
            for &Machine { subnet, .. } in machines {
                shell(&format!(
                    "ip address replace {}/{} dev router",
                    gateway(subnet),
                    subnet.prefix_len()
                ));
            }
            self.stop_dnsmasq();
            self.dnsmasq =
                Some(unpacked("usr/sbin/dnsmasq").args(names.split_whitespace()).spawn().unwrap());
            self.names = names;
        }
    }

    fn stop_dnsmasq(&mut self) {
        if let Some(mut dnsmasq) = self.dnsmasq.take() {
            drop(dnsmasq.kill());
            drop(dnsmasq.wait());
        }
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        self.stop_dnsmasq();
        shell("nft flush ruleset && ip link delete router");
    }
}

/// An isolated port cannot reach another, so the router answers for every neighbour.
pub fn plug_in(machine: &Machine) {
    let tap = tap(machine.address);
    shell(&format!(
        "ip link show {tap} || ip tuntap add {tap} mode tap
        ip link set {tap} master router up
        bridge link set dev {tap} isolated on"
    ));
}

fn gateway(subnet: Ipv4Net) -> Ipv4Addr {
    subnet.hosts().next().unwrap()
}

/// Option 245 tells cloud-init where the WireServer is, and the routes mark the primary interface.
fn dnsmasq_flags(machines: &[Machine], public: &[(String, String)]) -> String {
    let mut flags = BTreeSet::new();
    for Machine { address, subnet, .. } in machines {
        let (network, mask, gateway) = (subnet.network(), subnet.netmask(), gateway(*subnet));
        flags.insert(format!(
            "--dhcp-range=set:{network},{network},static,{mask},infinite
            --dhcp-option=tag:{network},121,0.0.0.0/0,{gateway},{WIRE_SERVER}/32,{gateway},{METADATA}/32,{gateway}"
        ));
        flags.insert(format!("--dhcp-host={},{address}", mac(*address)));
    }
    flags.extend(public.iter().map(|(name, address)| format!("--address=/{name}/{address}")));
    format!(
        "--keep-in-foreground --conf-file=/dev/null --pid-file --leasefile-ro --no-resolv --no-hosts --no-ping
        --bind-interfaces --interface=router --listen-address={WIRE_SERVER} --address=/#/{MIRRORS} --local=/#/
        --address=/{STAMP_DOMAIN}/{STAMP}
        --dhcp-authoritative --dhcp-option=6,{WIRE_SERVER} --dhcp-option-force=245,{WIRE_SERVER} {}",
        Vec::from_iter(flags).join(" ")
    )
}

/// The source is never translated. So a flow that is balanced back to its own source dies there.
fn rules(machines: &[Machine], forwardings: &[Forwarding]) -> String {
    let (mut balance, mut filter) = (String::new(), String::new());
    for Forwarding { frontend, backends, .. } in forwardings {
        let to = format!("ip daddr {} tcp dport {}", frontend.ip(), frontend.port());
        for (index, backend) in backends.iter().enumerate() {
            balance +=
                &format!("{to} numgen random mod {} 0 dnat to {backend}\n", backends.len() - index);
        }
        filter += &format!("ip daddr {} drop\n", frontend.ip());
    }
    for machine in machines.iter().filter(|it| !it.has_egress) {
        filter += &format!("ip saddr {} ip daddr {MIRRORS} drop\n", machine.address);
    }
    format!(
        "flush ruleset
        table ip azure {{
            chain balance {{\n{balance}}}
            chain from_guests {{ type nat hook prerouting priority -100; jump balance; }}
            chain from_user {{ type nat hook output priority -100; jump balance; }}
            chain unanswered {{ type filter hook prerouting priority 0;\n{filter}}}
        }}"
    )
}

pub async fn passes(probe: &Probe, backend: SocketAddr, patience: Duration) -> bool {
    let target = SocketAddr::new(backend.ip(), probe.port);
    if probe.protocol == "Tcp" {
        let connection = tokio::time::timeout(patience, tokio::net::TcpStream::connect(target));
        return matches!(connection.await, Ok(Ok(_)));
    }
    // Azure's probe does not check the certificate.
    let client = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true);
    let client = client.local_address(Some(WIRE_SERVER.into())).timeout(patience).build().unwrap();
    let reply = client.get(format!("{}://{target}{}", probe.protocol, probe.path)).send().await;
    reply.is_ok_and(|reply| reply.status() == 200)
}
