# shellcheck shell=bash
# Reads and changes etcd's members. It speaks to etcd's gRPC gateway, so it needs no Kubernetes API.

# usage: remove_etcd_member NAME ADDRESS HOST...
# Succeeds only once one of the hosts, with a quorum behind it, lists no member of that name or
# peer address. Callers try it several times, because etcd refuses for some seconds after a peer
# connects.
remove_etcd_member() {
    local name=$1 address=$2 host
    shift 2
    for host; do
        if remove_etcd_members "$host" -F -e "\"name\":\"$name\"" -e "//$address:2380\""; then
            return 0
        fi
    done
    return 1
}

# usage: keep_only_etcd_members NAME...
# The same for every other member, through this machine's. One that never started has no name.
keep_only_etcd_members() {
    local name patterns=()
    for name; do
        patterns+=(-e "\"name\":\"$name\"")
    done
    remove_etcd_members 127.0.0.1 -v -F "${patterns[@]}"
}

# usage: remove_etcd_members HOST ARGUMENTS-OF-GREP...
remove_etcd_members() {
    local members id ids
    members=$(etcd_members "$1") || return 1
    mapfile -t ids < <(grep "${@:2}" <<<"$members" | sed -E 's/.*"ID":"([0-9]+)".*/\1/')
    for id in "${ids[@]}"; do
        call_etcd "$1" remove "{\"ID\":\"$id\"}" >/dev/null || return 1
        members=
    done
    [[ -n $members ]] || members=$(etcd_members "$1") || return 1
    ! grep -q "${@:2}" <<<"$members"
}

# usage: is_etcd_voter NAME HOST...
is_etcd_voter() {
    local host members
    for host in "${@:2}"; do
        members=$(etcd_members "$host") || continue
        [[ $(grep -F "\"name\":\"$1\"" <<<"$members" | grep -vc '"isLearner":true') == 1 ]]
        return
    done
    return 1
}

# Each member must answer for itself, with a leader behind it.
are_all_members_healthy() {
    local members host
    members=$(etcd_members 127.0.0.1) || return 1
    while read -r host; do
        etcd_members "$host" >/dev/null || return 1
    done < <(sed -E 's|.*"peerURLs":\["https://([^"]+):2380".*|\1|' <<<"$members")
}

# usage: etcd_members HOST
# Prints each member's JSON on a line. It fails if the reply names nobody, which proves nothing.
etcd_members() {
    local reply
    reply=$(call_etcd "$1" list '{"linearizable":true}') || return 1
    # etcd 3.6 puts spaces in its JSON at random. Each member is an object with no other inside.
    tr -d '[:space:]' <<<"$reply" | tr '}' '\n' | grep '"ID":"'
}

# usage: call_etcd HOST list|remove JSON
# A learner refuses both calls. The header makes a member without a leader say so at once.
call_etcd() {
    local pki=/etc/kubernetes/pki/etcd reply
    reply=$(curl --silent --show-error --noproxy '*' --http1.1 --connect-timeout 3 --max-time 10 \
        --cacert "$pki/ca.crt" --cert "$pki/healthcheck-client.crt" --key "$pki/healthcheck-client.key" \
        --header 'Grpc-Metadata-hasleader: true' --data "$3" \
        "https://$1:2379/v3/cluster/member/$2") || return 1
    if [[ $reply != *'"header"'* ]]; then
        echo "etcd at $1 refuses to $2 members: $reply" >&2
        return 1
    fi
    echo "$reply"
}
