# shellcheck shell=bash
# Removes from etcd each member that the orders do not keep. etcd itself refuses a removal that would
# cost it its quorum.
use etcd

step "Removing members from etcd"
mapfile -t kept < <(order keep)
retry 24 keep_only_etcd_members "${kept[@]}" || fail "etcd did not confirm that the members have left it."
