# shellcheck shell=bash
# The start of the extension's script and of each command's. Data follows their code, as
# "#file MODE PATH BASE64" lines.
set -euo pipefail

# usage: unpack ROOT <LINES
unpack() {
    local marker mode path contents
    while read -r marker mode path contents; do
        if [[ $marker == '#file' ]]; then
            base64 --decode <<<"$contents" | install -D --mode "$mode" /dev/stdin "$1$path"
        fi
    done
}

# usage: run SCRIPT ARGUMENT...
run() {
    local log=/var/log/touchpaper.log earlier_lines status=0
    : >>"$log"
    earlier_lines=$(wc -l <"$log")
    # A run that Azure has given up on may still be going.
    # shellcheck disable=SC2094 # The log is only locked, and not read.
    flock --close "$log" bash "$@" >>"$log" 2>&1 </dev/null || status=$?
    ((status != 0)) || return 0
    # Azure reports only the end of the output, so colours, retries and repeated lines stay out.
    tail -n "+$((earlier_lines + 1))" "$log" |
        sed -E 's/\x1b\[[0-9;]*[A-Za-z]//g; /retrying of unary invoker failed/d' |
        uniq | tail -n 20 | cut -c 1-300 >&2
    exit "$status"
}
