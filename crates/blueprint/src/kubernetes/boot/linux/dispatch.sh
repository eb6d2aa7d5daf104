#!/bin/bash
# usage: dispatch.sh FOLDER
# Carries out the command that is unpacked in FOLDER. What it writes to FOLDER/result is its answer.
work=$1
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$work/opt/touchpaper/common.sh"
export KUBECONFIG=/etc/kubernetes/admin.conf

# Prints each value that the command's orders give a name.
order() {
    sed -n "s/^$1=//p" "$work/orders"
}

# usage: use NAME
use() {
    # shellcheck source=/dev/null
    source "$work/opt/touchpaper/$1.sh"
}

# A worker that stalled can send its command after a later one. It would undo that one's work.
newest=/var/lib/touchpaper/newest-command
if [[ -s $newest ]] && (($(order sent) < $(<"$newest"))); then
    fail "a later command has run on this machine" 75
fi
mkdir -p "${newest%/*}"
order sent >"$newest"

use "$(order script)"
