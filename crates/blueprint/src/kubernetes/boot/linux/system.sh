# shellcheck shell=bash
# Prepares the operating system for Kubernetes.

check_outbound() {
    local host
    for host in $(setting outbound); do
        step "Checking the way out to $host"
        # Any answer will do: a registry refuses a stranger with 401.
        retry 20 outside curl --silent --show-error --head --max-time 5 --output /dev/null "https://$host/v2/" ||
            fail "cannot reach $host. Check the subnet's egress, firewall and DNS servers." 50
    done
}

apt_install() {
    export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
    retry 20 outside apt-get --quiet --error-on=any update
    # apt refuses to work after an interrupted dpkg. What this cannot finish, apt unpacks again.
    dpkg --force-confold --configure --pending || true
    retry 20 outside apt-get --quiet --yes --no-install-recommends -o DPkg::Lock::Timeout=60 \
        -o Dpkg::Options::=--force-confold install "$@"
}

# The cluster file allows no character in the address that sed or apt would read as its own.
use_package_mirror() {
    local mirror file
    mirror=$(setting package-mirror)
    [[ -n $mirror ]] || return 0
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/ubuntu.sources; do
        [[ ! -e $file ]] ||
            sed -i -E "s#https?://([a-z0-9.-]+\.)?(archive|security|ports)\.ubuntu\.com/[a-z-]+/?#$mirror#g" "$file"
    done
}

install_packages() {
    [[ $(setting os) == ubuntu ]] || return 0
    step "Installing packages"
    # cloud-init may still be choosing the mirror. Its own warnings are no concern of ours.
    timeout 600 cloud-init status --wait >/dev/null || true
    use_package_mirror
    local package missing=()
    for package in $(setting package); do
        # A power cut can leave the program without the rest of its package.
        if marked "installs-$package" || ! command -v "$package" >/dev/null; then
            mark "installs-$package"
            missing+=("$package")
        fi
    done
    if ((${#missing[@]} > 0)); then
        apt_install "${missing[@]}"
    fi
    if enabled gpu; then
        install_gpu_driver
    fi
}

install_gpu_driver() {
    step "Installing NVIDIA's driver and container toolkit"
    if ! modprobe nvidia 2>/dev/null; then
        apt_install ubuntu-drivers-common
        retry 3 outside ubuntu-drivers install --gpgpu
        # That brings modules for the newest kernel, which may not be the running one.
        local modules
        modules=$(dpkg-query --show --showformat '${Package}\n' 'linux-modules-nvidia-*' |
            sed -nE 's/^(linux-modules-nvidia-[0-9]+(-server)?(-open)?)-azure.*/\1/p' | sort -u)
        apt_install "$modules-$(uname -r)"
        modprobe nvidia
    fi
    if ! command -v nvidia-container-runtime >/dev/null; then
        local origin=https://nvidia.github.io/libnvidia-container key=/etc/apt/keyrings/nvidia.asc
        mkdir -p /etc/apt/keyrings /etc/apt/sources.list.d
        fetch "$origin/gpgkey" "$key"
        echo "deb [signed-by=$key] $(mirrored "$origin/stable/deb")/\$(ARCH) /" >/etc/apt/sources.list.d/nvidia.list
        apt_install nvidia-container-toolkit
    fi
}

# usage: is_installed COMMAND...
# Whether the command prints the version of the settings.
is_installed() {
    [[ $("$@" 2>/dev/null || true) == *"$(setting version)" ]]
}

# An image may have the programs already, and then nothing is downloaded.
install_kubernetes() {
    step "Installing Kubernetes"
    local program
    if ! is_installed kubeadm version --output short || ! is_installed kubelet --version; then
        # The kubelet's version stands for kubectl's too.
        for program in kubectl kubelet kubeadm; do
            install_program "$program"
        done
        hash -r
    fi
    # The archive stays until all that it holds is on the disk.
    if [[ ! -x /opt/cni/bin/portmap || -e /opt/cni/plugins.tgz ]]; then
        download "$(setting cni-plugins)" /opt/cni/plugins.tgz
        mkdir -p /opt/cni/bin
        tar --extract --gzip --no-same-owner --file /opt/cni/plugins.tgz --directory /opt/cni/bin
        sync
        rm /opt/cni/plugins.tgz
    fi
}

# The node takes the host's name, and the cloud provider finds its machine by the computer name.
# Flatcar may start with the name of the scale set's instance instead.
set_host_name() {
    # Such a cloud has only single machines, which cloud-init has named.
    ! enabled no-metadata || return 0
    step "Setting the host name"
    local name url=http://169.254.169.254/metadata/instance/compute/osProfile/computerName
    name=$(retry 24 curl --fail --silent --show-error --noproxy '*' --max-time 10 \
        --header Metadata:true "$url?api-version=2021-02-01&format=text") || name=
    [[ $name =~ ^[[:alnum:]][[:alnum:].-]*$ ]] || fail "Azure's instance metadata gave no computer name"
    if [[ $(uname -n) != "$name" ]]; then
        hostnamectl set-hostname "$name"
    fi
}

configure_system() {
    step "Configuring the system"
    swapoff --all
    xargs modprobe --all </etc/modules-load.d/touchpaper.conf
    sysctl --load /etc/sysctl.d/99-touchpaper.conf
    if [[ -e /etc/systemd/resolved.conf.d/touchpaper.conf ]]; then
        systemctl restart systemd-resolved
    fi
    if enabled auditd; then
        systemctl enable --now auditd
        mkdir -p /etc/kubernetes /opt/bin
        augenrules --load
    fi
    if enabled azure-cni && [[ $(setting os) == ubuntu ]]; then
        # cloud-init gave the host every address of the NIC, and all but one are for pods.
        netplan set ethernets.eth0.addresses=null
        netplan apply
    fi
    systemctl daemon-reload
    systemctl enable containerd kubelet touchpaper-network
    systemctl restart containerd touchpaper-network
}

# NVMe sizes have only the second name.
find_etcd_disk() {
    for etcd_disk in /dev/disk/azure/scsi1/lun0 /dev/disk/azure/data/by-lun/0; do
        [[ ! -e $etcd_disk ]] || return 0
    done
    return 1
}

mount_etcd_disk() {
    step "Mounting etcd's disk"
    retry 24 find_etcd_disk || fail "no disk is attached at LUN 0 for etcd"
    local status=0
    blkid --probe "$etcd_disk" || status=$?
    # Only 2 means that the disk is blank.
    if ((status == 2)); then
        mkfs.ext4 -q -L etcd "$etcd_disk"
    elif ((status != 0)); then
        fail "cannot tell what is on $etcd_disk"
    fi
    systemctl enable --now var-lib-etcddisk.mount
}
