//! Azure's machine sizes, from the table that `generate_sizes.py` writes. Every region has each of
//! them, in each of its zones.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{LazyLock, OnceLock};

use serde_json::{Value, json};

/// Each is its letter in the table.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Feature {
    Generation1 = b'1',
    Generation2 = b'2',
    PremiumDisks = b'P',
    UltraDisks = b'U',
    EphemeralDisk = b'E',
    AcceleratedNetworking = b'N',
    EncryptionAtHost = b'H',
    Spot = b'S',
    Arm64 = b'A',
    NvmeOnly = b'V',
    SevSnp = b'C',
    Tdx = b'X',
    NoTrustedLaunch = b'T',
    /// Since July 2026, only a subscription that already has quota for the series can use it.
    Closed = b'R',
}

use Feature::*;

pub struct Size {
    pub name: String,
    /// The name of its quota.
    pub family: &'static str,
    pub cores: u64,
    usable_cores: u64,
    memory_gib: &'static str,
    pub most_data_disks: u64,
    pub most_interfaces: u64,
    /// `None` where the table does not know them.
    pub local_disks: Option<LocalDisks>,
    features: &'static str,
    /// The part of its listing that is the same in every region.
    description: OnceLock<String>,
}

#[derive(Clone, Copy)]
pub struct LocalDisks {
    pub temporary_mib: u64,
    pub cache_gib: u64,
    pub nvme_mib: u64,
}

static SIZES: LazyLock<BTreeMap<String, Size>> = LazyLock::new(|| {
    rows().filter_map(Size::read).map(|size| (size.name.to_ascii_lowercase(), size)).collect()
});

fn rows() -> impl Iterator<Item = &'static str> {
    include_str!("sizes.tsv").lines().filter(|line| !line.starts_with('#'))
}

pub fn all() -> impl Iterator<Item = &'static Size> {
    SIZES.values()
}

pub fn find(name: &str) -> Option<&'static Size> {
    SIZES.get(&name.to_ascii_lowercase())
}

/// What a stamp has of the table, by Microsoft's list of March 2022.
const ON_STAMPS: &str = "A1_v2 A2_v2 A4_v2 A8_v2 A2m_v2 A4m_v2 A8m_v2 \
    D1 D2 D3 D4 D11 D12 D13 D14 DS1 DS2 DS3 DS4 DS11 DS12 DS13 DS14 \
    D1_v2 D2_v2 D3_v2 D4_v2 D5_v2 D11_v2 D12_v2 D13_v2 D14_v2 \
    DS1_v2 DS2_v2 DS3_v2 DS4_v2 DS5_v2 DS11_v2 DS12_v2 DS13_v2 DS14_v2 \
    F1 F2 F4 F8 F16 F1s F2s F4s F8s F16s F2s_v2 F4s_v2 F8s_v2 F16s_v2 F32s_v2 F64s_v2 \
    D2_v3 D4_v3 D8_v3 D16_v3 D32_v3 E2_v3 E4_v3 E8_v3 E16_v3";

/// The series that Azure has retired and a stamp still has, as rows of the table.
const ONLY_ON_STAMPS: [&str; 8] = [
    "A0\tstandardA0_A7Family\t1\t1\t0.75\t1\t2\t20480\t0\t0\t1",
    "A1\tstandardA0_A7Family\t1\t1\t1.75\t2\t2\t71680\t0\t0\t1",
    "A2\tstandardA0_A7Family\t2\t2\t3.5\t4\t2\t138240\t0\t0\t1",
    "A3\tstandardA0_A7Family\t4\t4\t7\t8\t2\t291840\t0\t0\t1",
    "A4\tstandardA0_A7Family\t8\t8\t14\t16\t4\t619520\t0\t0\t1",
    "A5\tstandardA0_A7Family\t2\t2\t14\t4\t2\t138240\t0\t0\t1",
    "A6\tstandardA0_A7Family\t4\t4\t28\t8\t2\t291840\t0\t0\t1",
    "A7\tstandardA0_A7Family\t8\t8\t56\t16\t4\t619520\t0\t0\t1",
];

pub fn of_stamp() -> impl Iterator<Item = &'static Size> {
    static RETIRED: LazyLock<Vec<Size>> =
        LazyLock::new(|| ONLY_ON_STAMPS.into_iter().filter_map(Size::read).collect());
    let shared = ON_STAMPS.split(' ').filter_map(|name| find(&format!("Standard_{name}")));
    RETIRED.iter().chain(shared)
}

pub fn find_on_stamp(name: &str) -> Option<&'static Size> {
    of_stamp().find(|size| size.name.eq_ignore_ascii_case(name))
}

pub fn families() -> BTreeSet<&'static str> {
    all().map(|size| size.family).collect()
}

pub fn is_closed_family(name: &str) -> bool {
    static CLOSED: LazyLock<BTreeSet<&str>> =
        LazyLock::new(|| all().filter(|size| size.has(Closed)).map(|size| size.family).collect());
    CLOSED.contains(name)
}

impl Size {
    fn read(row: &'static str) -> Option<Self> {
        let cells: Vec<_> = row.split('\t').collect();
        let number = |column: usize| cells.get(column)?.parse().ok();
        let local_disks = || {
            Some(LocalDisks {
                temporary_mib: number(7)?,
                cache_gib: number(8)?,
                nvme_mib: number(9)?,
            })
        };
        Some(Self {
            name: format!("Standard_{}", cells.first()?),
            family: cells.get(1)?,
            cores: number(2)?,
            usable_cores: number(3)?,
            memory_gib: cells.get(4)?,
            most_data_disks: number(5)?,
            most_interfaces: number(6)?,
            local_disks: local_disks(),
            features: cells.get(10)?,
            description: OnceLock::new(),
        })
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.as_bytes().contains(&(feature as u8))
    }

    pub fn memory_mib(&self) -> f64 {
        self.memory_gib.parse::<f64>().unwrap_or_default() * 1024.0
    }

    pub fn is_confidential(&self) -> bool {
        self.has(SevSnp) || self.has(Tdx)
    }

    pub fn architecture(&self) -> &'static str {
        if self.has(Arm64) { "Arm64" } else { "x64" }
    }

    /// Its entry in the list of resource SKUs, as JSON. `place` holds the members that depend on
    /// the region, and `regional_ultra` says whether a machine in no zone can have Ultra disks.
    pub fn listing(&self, place: &str, regional_ultra: bool, restrictions: &str) -> String {
        // A list is over a megabyte, so each size's text is made once.
        let description = self.description.get_or_init(|| {
            format!(
                r#""resourceType":"virtualMachines","name":{},"tier":"Standard","size":{},"family":{},"capabilities":[{}"#,
                json!(self.name),
                json!(self.name.trim_start_matches("Standard_")),
                json!(self.family),
                Vec::from_iter(self.capabilities().iter().map(Value::to_string)).join(","),
            )
        });
        let ultra =
            if regional_ultra { r#",{"name":"UltraSSDAvailable","value":"True"}"# } else { "" };
        format!(r#"{{{description}{ultra}],{place},"restrictions":[{restrictions}]}}"#)
    }

    fn capabilities(&self) -> Vec<Value> {
        let flag = |feature| Some(if self.has(feature) { "True" } else { "False" }.to_owned());
        let number = |number: u64| Some(number.to_string());
        let only_with = |feature, value: &str| self.has(feature).then(|| value.to_owned());
        let generations = match (self.has(Generation1), self.has(Generation2)) {
            (true, true) => "V1,V2",
            (true, false) => "V1",
            (false, _) => "V2",
        };
        let if_any = |room: fn(LocalDisks) -> u64| {
            self.local_disks.map(room).filter(|room| *room > 0).and_then(number)
        };
        let capabilities = [
            ("MaxResourceVolumeMB", self.local_disks.and_then(|it| number(it.temporary_mib))),
            ("vCPUs", number(self.cores)),
            ("HyperVGenerations", Some(generations.to_owned())),
            ("MemoryGB", Some(self.memory_gib.to_owned())),
            ("MaxDataDiskCount", number(self.most_data_disks)),
            ("CpuArchitectureType", Some(self.architecture().to_owned())),
            ("LowPriorityCapable", flag(Spot)),
            ("PremiumIO", flag(PremiumDisks)),
            ("vCPUsAvailable", number(self.usable_cores)),
            ("CachedDiskBytes", if_any(|it| it.cache_gib << 30)),
            ("NvmeDiskSizeInMiB", if_any(|it| it.nvme_mib)),
            ("EphemeralOSDiskSupported", flag(EphemeralDisk)),
            ("EncryptionAtHostSupported", flag(EncryptionAtHost)),
            ("AcceleratedNetworkingEnabled", flag(AcceleratedNetworking)),
            ("TrustedLaunchDisabled", only_with(NoTrustedLaunch, "True")),
            ("ConfidentialComputingType", only_with(SevSnp, "SNP").or(only_with(Tdx, "TDX"))),
            ("DiskControllerTypes", only_with(NvmeOnly, "NVMe")),
            ("MaxNetworkInterfaces", number(self.most_interfaces)),
        ];
        let given = capabilities.into_iter().filter_map(|(name, value)| Some((name, value?)));
        given.map(|(name, value)| json!({"name": name, "value": value})).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_of_the_table_is_a_size() {
        assert_eq!(all().count(), rows().count());
        assert_eq!(of_stamp().count(), ON_STAMPS.split(' ').count() + ONLY_ON_STAMPS.len());
    }

    /// The values are those of the replies that Azure's Karpenter provider recorded in June 2025.
    #[test]
    fn what_the_generator_derives_agrees_with_recorded_replies() {
        for (name, capability, recorded) in [
            ("D128ds_v6", "NvmeDiskSizeInMiB", Some("7208960")),
            ("D128ds_v6", "DiskControllerTypes", Some("NVMe")),
            ("D2as_v6", "DiskControllerTypes", Some("NVMe")),
            ("D2_v5", "DiskControllerTypes", None),
            ("D16plds_v5", "MaxResourceVolumeMB", Some("614400")),
            ("D16plds_v5", "TrustedLaunchDisabled", Some("True")),
            ("M8-2ms", "TrustedLaunchDisabled", Some("True")),
            ("M8-2ms", "vCPUsAvailable", Some("2")),
            ("DC8s_v3", "ConfidentialComputingType", None),
            ("D64s_v3", "CachedDiskBytes", Some("1717986918400")),
            ("DS2_v2", "CachedDiskBytes", Some("92341796864")),
            ("F16s_v2", "CachedDiskBytes", Some("274877906944")),
        ] {
            let listed = find(&format!("Standard_{name}")).unwrap().capabilities();
            let listed = listed.iter().find(|it| it["name"] == capability);
            assert_eq!(listed.and_then(|it| it["value"].as_str()), recorded, "{name} {capability}");
        }
    }
}
