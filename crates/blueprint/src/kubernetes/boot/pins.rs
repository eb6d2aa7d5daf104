//! The versions of what machines download. A manifest's checksum is that of the file at its tag.

use touchpaper_cluster::Failure;
use touchpaper_cluster::kubernetes::Version;

pub struct Manifest<'a> {
    pub url: &'a str,
    pub sha256: &'a str,
}

pub const FLANNEL: Manifest = Manifest {
    url: "https://raw.githubusercontent.com/flannel-io/flannel/v0.28.9/Documentation/kube-flannel.yml",
    sha256: "e875824be2f552b45711dbda91af81b17eb961d00025d914d9fef18fad8f09c0",
};

pub const CALICO_KINDS: Manifest = Manifest {
    url: "https://raw.githubusercontent.com/projectcalico/calico/v3.32.1/manifests/operator-crds.yaml",
    sha256: "192f8b2d934ef24b62e86b7e1a6e1762d1c8af26a916f78057bc13fa5ed60f71",
};

pub const CALICO_OPERATOR: Manifest = Manifest {
    url: "https://raw.githubusercontent.com/projectcalico/calico/v3.32.1/manifests/tigera-operator.yaml",
    sha256: "f18e073794207d372606bc3ea6f8fd73972f86d6828f4ba666dfe0d4aa8ab07f",
};

pub const GPU_PLUGIN: Manifest = Manifest {
    url: "https://raw.githubusercontent.com/NVIDIA/k8s-device-plugin/v0.20.0/deployments/static/nvidia-device-plugin.yml",
    sha256: "325835e0b0d9263ae673e41d878f849e880642142e9f9b15d1a3400da6a2260d",
};

pub const SGX_PLUGIN: Manifest = Manifest {
    url: "https://raw.githubusercontent.com/intel/intel-device-plugins-for-kubernetes/v0.36.0/deployments/sgx_plugin/base/intel-sgx-plugin.yaml",
    sha256: "d2f5d9f0c8f2d667d1a09f13101231738353336d805db51b6d9fd67e29495f85",
};

pub const KMS_IMAGE: &str = "mcr.microsoft.com/oss/v2/azure/kms/keyvault:v0.11.0";

pub const WINDOWS_CONTAINERD: &str = "https://github.com/containerd/containerd/releases/download/v2.3.2/containerd-2.3.2-windows-amd64.tar.gz";

fn architecture(arm64: bool) -> &'static str {
    if arm64 { "arm64" } else { "amd64" }
}

/// The folder that holds kubeadm and its siblings.
pub fn release(version: Version, os: &str, arm64: bool) -> String {
    format!("https://dl.k8s.io/release/v{version}/bin/{os}/{}", architecture(arm64))
}

pub fn cni_plugins(arm64: bool) -> String {
    let folder = "https://github.com/containernetworking/plugins/releases/download/v1.7.1";
    format!("{folder}/cni-plugins-linux-{}-v1.7.1.tgz", architecture(arm64))
}

/// The tag that the cloud provider's own chart picks for a release of Kubernetes.
pub fn cloud_provider(version: Version) -> Result<&'static str, Failure> {
    match version.minor {
        33 => Ok("v1.33.12"),
        34 => Ok("v1.34.9"),
        35 => Ok("v1.35.4"),
        36 => Ok("v1.36.0"),
        _ => Err(unsupported(version)),
    }
}

/// Each release of the autoscaler is for one of Kubernetes.
pub fn autoscaler(version: Version) -> Result<String, Failure> {
    let tag = match version.minor {
        33 => "v1.33.6",
        34 => "v1.34.5",
        35 => "v1.35.2@sha256:aac369dc283927a623deb1af54696efcc722ae79255aa07788422e495bab887d",
        36 => "v1.36.1@sha256:461388d03eb5b55db58941ee7a81d9a619dd15302b01cbab9f5a9946715994b4",
        _ => return Err(unsupported(version)),
    };
    Ok(format!("registry.k8s.io/autoscaling/cluster-autoscaler:{tag}"))
}

/// The tag of the pause image that kubeadm pulls: `PauseVersion` in its `constants.go`.
pub fn pause(version: Version) -> Result<&'static str, Failure> {
    match version.minor {
        33 => Ok("3.10"),
        34 | 35 => Ok("3.10.1"),
        36 => Ok("3.10.2"),
        _ => Err(unsupported(version)),
    }
}

fn unsupported(version: Version) -> Failure {
    Failure::new(
        "UnsupportedVersion",
        format!("Touchpaper does not know which images go with Kubernetes {version}."),
        "Choose a version from 1.33 to 1.36.",
    )
}
