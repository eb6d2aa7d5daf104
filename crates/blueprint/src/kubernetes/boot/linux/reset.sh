# shellcheck shell=bash disable=SC2154 # dispatch.sh sets `work`.
# Makes this machine forget its cluster, ahead of a restore. etcd's data stays on its disk. The first
# member fetches the snapshot before anything is reset.
use system

snapshot=/var/lib/etcddisk/restore.db
if [[ -e $work/blob ]]; then
    mountpoint --quiet /var/lib/etcddisk || mount_etcd_disk
    step "Downloading the snapshot"
    retry 5 outside curl --fail --silent --show-error --connect-timeout 10 --config "$work/blob" --output "$snapshot.gz" ||
        fail "cannot download the snapshot, so nothing was reset."
    [[ $(sha256sum <"$snapshot.gz") == "$(order sha256) "* ]] ||
        fail "the snapshot is not as it was uploaded, so nothing was reset. Restore another."
    gunzip --force "$snapshot.gz"
    rm -f /var/lib/etcddisk/served
    sync
fi

step "Resetting the member"
# Without its kubeconfig, kubeadm does not wait for the API.
rm -f /etc/kubernetes/admin.conf
if [[ -d /etc/kubernetes/manifests ]]; then
    kubeadm reset --force --skip-phases remove-etcd-member --cri-socket unix:///var/run/containerd/containerd.sock
    # The node may get another range for its pods, and the bridge would keep the old one.
    for link in cni0 flannel.1; do
        [[ ! -e /sys/class/net/$link ]] || ip link delete "$link"
    done
    rm -rf /var/lib/cni/networks /run/flannel/subnet.env
    rm -f /var/lib/touchpaper/{done,member,attempted,hairpin,upgraded-*}
    systemctl restart touchpaper-network
fi
sync
