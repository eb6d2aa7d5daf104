# shellcheck shell=bash disable=SC2154 # dispatch.sh sets `work`.
# Takes this member through one stage of an upgrade. kubeadm rolls back a component that fails.
use etcd
use system

upgrade_components() {
    ! marked "upgraded-$version" || return 0
    step "Installing kubeadm $version"
    is_installed kubeadm version --output short || install_program kubeadm
    hash -r
    step "Checking etcd"
    retry 24 are_all_members_healthy ||
        fail "etcd has a member that is not healthy, so this one was not restarted. Run \`touchpaper repair\`, and retry."
    step "Upgrading the control plane"
    kubeadm upgrade "$@"
    mark "upgraded-$version"
}

has_other_nodes() {
    [[ $(kubectl get nodes --output name | wc -l) -gt 1 ]]
}

# A node that a person has cordoned stays so.
uncordon() {
    marked cordoned || return 0
    retry 24 kubectl uncordon "$(node_name)"
    rm /var/lib/touchpaper/cordoned
}

reports_version() {
    local fields='{.status.nodeInfo.kubeletVersion} {.status.conditions[?(@.type=="Ready")].status}'
    [[ $(kubectl get node "$(node_name)" --output "jsonpath=$fields") == "$version True" ]]
}

upgrade_kubelet() {
    trap uncordon EXIT
    retry 24 kubectl get --raw /readyz
    ! reports_version || return 0
    step "Installing the kubelet $version"
    install_program kubectl
    install_program kubelet
    hash -r
    if has_other_nodes; then
        step "Draining $(node_name)"
        [[ $(kubectl get node "$(node_name)" --output 'jsonpath={.spec.unschedulable}') == true ]] || mark cordoned
        kubectl drain "$(node_name)" --ignore-daemonsets --delete-emptydir-data --force --timeout 10m
    fi
    step "Restarting the kubelet"
    systemctl restart kubelet
    retry 60 reports_version || fail "the kubelet is not Ready at $version. See \`journalctl --unit kubelet\`."
}

install --mode 644 "$work/etc/touchpaper/settings" /etc/touchpaper/settings
version=$(setting version)
case $(order stage) in
first) upgrade_components apply "$version" --yes ;;
members) upgrade_components node ;;
kubelets) upgrade_kubelet ;;
esac
