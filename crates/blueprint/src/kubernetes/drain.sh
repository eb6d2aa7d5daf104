#!/bin/sh
# touchpaper kubernetes nodes
# Prints `finished`, or else what is in the way. Safe to repeat. Its arguments are one of:
#   drain 'NODES TO DRAIN' 'NODES TO UNCORDON'
#   remove-nodes 'NODES' ''
#   heartbeats 'STARTS OF NAMES' TIME
# @arguments
PATH=$PATH:/usr/local/bin:/opt/bin

ask() {
    kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 20s "$@"
}

# usage: on_existing 'NODES' ARGUMENT...
on_existing() {
    [ -n "$1" ] || return 0
    # shellcheck disable=SC2086 # Each name is an argument.
    found=$(ask get nodes $1 --ignore-not-found --output name) || return
    shift
    # shellcheck disable=SC2086
    [ -z "$found" ] || ask "$@" $found >/dev/null
}

# Prints those of the nodes that still report. The pods of the others count as unavailable already.
reporting() {
    row='{.metadata.name} {.status.conditions[?(@.type=="Ready")].status}{"\n"}'
    nodes=$(ask get nodes --output "jsonpath={range .items[*]}$row{end}") || return
    echo "$nodes" | awk -v names=" $1 " '$2 != "Unknown" && index(names, " " $1 " ") { print $1 }'
}

drain() {
    on_existing "$2" uncordon && on_existing "$1" cordon && living=$(reporting "$1") &&
        on_existing "$living" drain --ignore-daemonsets --delete-emptydir-data --force \
            --skip-wait-for-delete-timeout 300 --timeout 10s
}

heartbeats() {
    row='{.metadata.name} {.spec.renewTime}{"\n"}'
    leases=$(ask get leases --namespace kube-node-lease --output "jsonpath={range .items[*]}$row{end}") || return
    echo "$leases" | awk -v starts="$1" -v since="$2" '
        BEGIN { count = split(starts, start, " ") }
        substr($2, 1, 19) < substr(since, 1, 19) {
            for (i = 1; i <= count; i++) if (index($1, start[i]) == 1) { print $1; silent = 1 }
        }
        END { exit silent }'
}

run() {
    case $1 in
    drain) drain "$2" "$3" ;;
    remove-nodes) on_existing "$2" delete --ignore-not-found --timeout 60s ;;
    heartbeats) heartbeats "$2" "$3" ;;
    *) return 1 ;;
    esac
}

if said=$(run "$@" 2>&1); then
    echo finished
else
    echo "$said" | grep -v '^Warning' | awk '!seen[$0]++' | head -n 5 | cut -c 1-300
fi
