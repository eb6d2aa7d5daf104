# shellcheck shell=bash
# Starts the cluster, or joins it.
# shellcheck source-path=SCRIPTDIR source=etcd.sh
source /opt/touchpaper/etcd.sh

etcd_manifest=/etc/kubernetes/manifests/etcd.yaml
etcd_data=/var/lib/etcddisk/etcd
# On etcd's disk, so that it outlives a reimage.
served=/var/lib/etcddisk/served
snapshot=/var/lib/etcddisk/restore.db

become_member() {
    if marked attempted; then
        undo_attempt
    fi
    if may_init; then
        init
    else
        join
    fi
    mark member
}

# Being told to is not enough: Azure may run a command again after a reimage.
may_init() {
    [[ $(</etc/touchpaper/start) != join && ! -e $served ]] && ! api_answers
}

# Only a server with a certificate from this cluster's CA counts.
api_answers() {
    curl --silent --show-error --max-time 5 --output /dev/null \
        --cacert /etc/touchpaper/root/etc/kubernetes/pki/ca.crt "https://$(setting api-address):6443/livez"
}

# kubeadm reset deletes these files, so each attempt copies them afresh.
begin_attempt() {
    mark attempted
    local file
    if [[ -d /etc/touchpaper/root ]]; then
        while read -r file; do
            install -D --mode 600 "/etc/touchpaper/root/$file" "/$file"
        done < <(find /etc/touchpaper/root -type f -printf '%P\n')
    fi
}

set_etcd_data_aside() {
    if [[ -d $etcd_data/member ]]; then
        mv "$etcd_data" "$(mktemp --directory "$etcd_data-replaced.XXXXXX")"
    fi
}

undo_attempt() {
    step "Undoing an unfinished attempt"
    leave_etcd ||
        fail "etcd did not confirm that this machine has left it, so nothing was reset. Start every machine of the control plane, and retry."
    # That phase deletes the member's data even when it could not remove the member.
    kubeadm reset --force --skip-phases remove-etcd-member \
        --cri-socket unix:///var/run/containerd/containerd.sock
    rm -f /var/lib/touchpaper/{attempted,hairpin}
    systemctl restart touchpaper-network
}

keep_api_traffic_local() {
    mark hairpin
    systemctl restart touchpaper-network
}

# One of two voters can leave only while its own etcd still runs. A machine with no manifest runs
# none, and one whose manifest names no peer was starting the cluster.
leave_etcd() {
    [[ -e $etcd_manifest ]] || return 0
    local address peer peers=()
    address=$(etcd_flag initial-advertise-peer-urls | hosts_in)
    for peer in $(etcd_flag initial-cluster | hosts_in); do
        [[ $peer == "$address" ]] || peers+=("$peer")
    done
    ((${#peers[@]} > 0)) || return 0
    retry 60 remove_etcd_member "$(etcd_flag name)" "$address" "${peers[@]}" || return 1
    echo "This machine is not a member of etcd now."
}

etcd_flag() {
    sed -n "s/^ *- --$1=//p" "$etcd_manifest"
}

# Prints the host of each URL in a list.
hosts_in() {
    tr ', ' '\n' | sed -nE 's|.*https://(.+):[0-9]+$|\1|p'
}

# usage: run_kubeadm init|join ARGUMENT...
# kubeadm's errors are held back, so that they come last in what Azure reports.
run_kubeadm() {
    local errors=/var/lib/touchpaper/kubeadm-errors status=0
    # kubeadm flushes nothing, and a voter that loses its files to a power cut never comes back.
    while sleep 1 && kill -0 $$; do sync; done &
    kubeadm "$@" 2>&1 | sed --unbuffered -E -e '/^To see the stack trace/d' \
        -e "/\[ERROR /{w $errors" -e 'd}' -e "/^error[: ]/,\${w $errors" -e 'd}' || status=$?
    kill $! || true
    ((status != 0)) || return 0
    # Until kubeadm has written that file, the kubelet only complains that it is missing.
    if [[ -e /var/lib/kubelet/config.yaml ]] && grep -qE 'phase (kubelet|wait-control-plane)' "$errors"; then
        journalctl --unit kubelet --lines 5 --output cat --no-pager || true
    fi
    # Otherwise the others may need this machine for their quorum.
    leave_etcd || echo "etcd may still list this machine. Keep it running until a retry has removed it."
    cat "$errors"
    fail "kubeadm $1 did not finish. The whole log is /var/log/touchpaper.log."
}

init() {
    step "Starting the cluster"
    begin_attempt
    set_etcd_data_aside
    retry 5 kubeadm config images pull --config /etc/touchpaper/init.yaml
    local flags=(--config /etc/touchpaper/init.yaml --skip-token-print)
    if [[ $(</etc/touchpaper/start) == restore ]]; then
        restore_etcd
        flags+=(--ignore-preflight-errors DirAvailable--var-lib-etcddisk-etcd)
    fi
    keep_api_traffic_local
    run_kubeadm init "${flags[@]}"
}

# Without the last two flags, controllers would keep what they have cached since the snapshot.
restore_etcd() {
    step "Restoring the snapshot"
    [[ -s $snapshot ]] || fail "this machine does not have the snapshot. Restore again."
    local image peer
    image=$(kubeadm config images list --config /etc/touchpaper/init.yaml | grep /etcd:)
    peer=https://$(own_address):2380
    # shellcheck source-path=SCRIPTDIR source=containers.sh
    source /opt/touchpaper/containers.sh
    rm -rf "$etcd_data"
    restore_snapshot "$image" "$snapshot" --data-dir "$etcd_data" --name "$(node_name)" \
        --initial-cluster "$(node_name)=$peer" --initial-advertise-peer-urls "$peer" \
        --bump-revision 1000000000 --mark-compacted
}

# The one that kubeadm advertises, as long as the load balancer's is not on this machine.
own_address() {
    ip -4 -oneline route get "$(setting api-address)" | sed -E 's/.* src ([^ ]+).*/\1/'
}

join() {
    step "Joining the cluster"
    if enabled control-plane; then
        retry 180 api_answers ||
            fail "no other member answers at $(setting api-address):6443, and this machine will not start a second cluster. Anything in $etcd_data is untouched."
    fi
    begin_attempt
    if enabled control-plane; then
        await_turn
        set_etcd_data_aside
    fi
    run_kubeadm join --config /etc/touchpaper/join.yaml
}

# etcd admits one new member at a time. After a reimage it may still list this machine, and would
# refuse it.
await_turn() {
    local name before
    name=$(node_name)
    before=$(</etc/touchpaper/before)
    local -x KUBECONFIG=/etc/touchpaper/joining.conf
    install --mode 600 /dev/null "$KUBECONFIG"
    kubeadm kubeconfig user --config /etc/touchpaper/cluster.yaml --validity-period 1h \
        --client-name "$name" --org kubeadm:cluster-admins >"$KUBECONFIG"
    kubeadm init phase certs etcd-healthcheck-client --config /etc/touchpaper/cluster.yaml
    # The first member makes this binding once it is past the point of starting over.
    if [[ -s /etc/touchpaper/new-cluster ]]; then
        retry 180 kubectl get clusterrolebinding touchpaper:admin ||
            fail "the first member has not finished starting the cluster."
    fi
    retry 60 through_any_member remove_etcd_member "$name" "$(own_address)" ||
        fail "etcd did not confirm that it no longer lists this machine. Anything in $etcd_data is untouched."
    if [[ -n $before ]]; then
        step "Waiting for $before to join"
        retry 240 through_any_member is_etcd_voter "$before" || fail "$before has not joined, and comes first."
    fi
    step "Joining the cluster"
    retry 12 kubectl delete node "$name" --ignore-not-found
    retry 12 kubectl apply --server-side --force-conflicts --filename /etc/touchpaper/token.yaml
    rm "$KUBECONFIG"
}

# usage: through_any_member COMMAND...
# Adds the members' hosts to the command. A fresh disk has no manifest, so they are found where
# kubeadm finds them.
through_any_member() {
    local urls hosts
    urls=$(kubectl --namespace kube-system --request-timeout 20s get pods --selector component=etcd --output \
        'jsonpath={.items[*].metadata.annotations.kubeadm\.kubernetes\.io/etcd\.advertise-client-urls}') || return 1
    mapfile -t hosts < <(hosts_in <<<"$urls")
    "$@" "${hosts[@]}"
}

finish_control_plane() {
    keep_api_traffic_local
    export KUBECONFIG=/etc/kubernetes/admin.conf
    step "Waiting for the API"
    retry 60 kubectl get --raw /readyz
    echo
    touch "$served"
    rm -f "$snapshot"
}
