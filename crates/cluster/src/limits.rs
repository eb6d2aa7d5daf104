//! Every limit on what a user submits. `docs/cluster-file.md` lists them.

use std::ops::RangeInclusive;
use std::time::Duration;

const MIB: usize = 1024 * 1024;

/// A file, not counting its bundle.
pub const FILE_BYTES: usize = MIB;
pub const BUNDLE_BYTES: usize = 8 * MIB;
/// A file with a bundle in it, with room for quoting and indentation.
pub const SUBMISSION_BYTES: usize = 12 * MIB;
pub const NESTING: usize = 32;
/// Keys and values, counted again wherever an alias repeats them.
pub const VALUES: usize = 20_000;
/// In all the maps of a `.tfvars` file.
pub const MAP_ENTRIES: usize = 2_000;
pub const ALIASES: usize = 200;
/// Entries in any one list.
pub const LIST_ITEMS: usize = 256;
/// Files in a bundle.
pub const FILES: usize = 256;
/// OpenShift's extra manifests. Each is a parameter of a template, which may have 256 in all.
pub const MANIFESTS: usize = 200;
/// Kubernetes' `manifests`, and the text of all of them, which one Run Command carries.
pub const OWN_MANIFESTS: usize = 32;
pub const OWN_MANIFEST_BYTES: usize = 90 * 1024;
/// Snapshots of etcd that are kept for one reason. The record lists each.
pub const BACKUPS: u32 = 30;
/// Each may take a call to Key Vault.
pub const REFERENCES: usize = 64;
pub const NAME_LENGTH: usize = 54;
/// Of a pool of clusters. Each of its clusters' names is seven characters longer.
pub const POOL_NAME_LENGTH: usize = 14;
/// The clusters of one pool, and the claims that wait for it. Its record lists each.
pub const POOL_CLUSTERS: u32 = 500;
pub const POOLS: usize = 32;
pub const CONTROL_PLANE_MACHINES: RangeInclusive<u32> = 1..=9;
pub const POOL_MACHINES: RangeInclusive<u32> = 0..=2000;
/// The most that one scale set holds.
pub const SCALE_SET_MACHINES: u32 = 1000;
/// The most that one availability set holds.
pub const SINGLE_MACHINES: u32 = 200;
pub const DATA_DISKS: usize = 32;
pub const EXTENSIONS: usize = 16;
/// Labels, flags or kernel settings in one mapping. They all travel in the boot files.
pub const SETTINGS: usize = 100;
/// Azure allows 50 on a resource. The rest are left for ownership tags.
pub const TAGS: usize = 40;
/// OpenShift's own limit on `userTags`.
pub const USER_TAGS: usize = 10;
pub const TTL: RangeInclusive<Duration> = Duration::from_mins(1)..=Duration::from_hours(365 * 24);
pub const TIMEOUT: RangeInclusive<Duration> = Duration::from_mins(1)..=Duration::from_hours(24);
/// Problems listed in one answer. Any more are counted.
pub const PROBLEMS: usize = 100;
/// Of a Kubernetes cluster. The bundle travels with every script that its machines are sent.
pub const TRUST_BUNDLE_BYTES: usize = 32 * 1024;
/// Of downloads, and of images.
pub const MIRRORS: usize = 20;
