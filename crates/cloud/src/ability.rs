//! What the public cloud has, and another may lack.

use std::fmt;

macro_rules! abilities {
    ($($name:ident: $words:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Ability {
            $($name),*
        }

        impl Ability {
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }

        /// The words that follow "needs" in a refusal.
        impl fmt::Display for Ability {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$name => $words),*
                })
            }
        }
    };
}

abilities! {
    AcceleratedNetworking: "accelerated networking",
    AzureCni: "Azure CNI",
    AzureFiles: "Azure Files",
    ContainerInstances: "Container Instances",
    DeleteOption: "disks and interfaces that go with their machine",
    DiskEncryption: "disk encryption sets and encryption at the host",
    DnsLabelChecks: "a check of whether a DNS label is free",
    EphemeralDisks: "ephemeral disks",
    Galleries: "compute galleries",
    Generation2: "generation 2 machines",
    InstanceMetadata: "instance metadata",
    Ipv6: "IPv6",
    LargeDisks: "disks of more than 1,023 GB",
    ManagedBootDiagnostics: "managed boot diagnostics",
    ManagedIdentities: "managed identities",
    NarrowRoles: "built-in roles for single services",
    NatGateways: "NAT gateways",
    NetworkTuning: "settings for outbound access, probes and forwarded ports",
    NewerDisks: "disks other than Standard_LRS and Premium_LRS",
    NewerExtensions: "Custom Script 2.1, and a tag that runs an extension again",
    PlacementGroups: "proximity placement groups",
    Prices: "a public price list",
    PrivateDns: "private DNS zones",
    PurchasePlans: "purchase plans",
    RoleDetails: "descriptions of role assignments, and a list of one's rights in a subscription",
    RunCommand: "Run Command",
    ScaleSets: "scale sets that a Kubernetes cluster can use",
    SizeCatalog: "a catalogue of the sizes' capabilities",
    Spot: "Spot machines",
    StandardBalancers: "Standard load balancers in every release",
    StorageQuota: "a count of storage accounts against their quota",
    StorageTokens: "sign-in to storage accounts by token",
    TagsApi: "the Tags API",
    TemplateClock: "a clock in templates",
    Zones: "availability zones",
}
