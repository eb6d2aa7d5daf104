# shellcheck shell=bash
# What every script on a machine shares.
set -Eeuo pipefail
export PATH=/opt/bin:$PATH

fail() {
    echo "Failed: $1" >&2
    exit "${2:-1}"
}

step() {
    current_step=$1
    echo "== $1"
}
trap 'fail "${current_step:-start}: $BASH_COMMAND"' ERR

# Prints each value that the settings give a name. The file is data: it is never sourced.
setting() {
    sed -n "s/^$1=//p" /etc/touchpaper/settings
}

enabled() {
    [[ $(setting "$1") == true ]]
}

# usage: retry TIMES COMMAND...
retry() {
    local left=$1
    shift
    until "$@"; do
        ((--left > 0)) || return 1
        sleep 5
    done
}

# usage: fetch URL FILE
fetch() {
    retry 10 curl --fail --silent --show-error --location --connect-timeout 10 --max-time 300 \
        --output "$2" "$1" || fail "cannot download $1"
}

# usage: download URL FILE [SHA256]
# With no checksum, the one that the publisher keeps beside the file is used.
download() {
    local url=$1 file=$2 wanted=${3:-} found
    mkdir -p "${file%/*}"
    if [[ -z $wanted ]]; then
        fetch "$url.sha256" "$file.part"
        wanted=$(cut -d ' ' -f 1 "$file.part")
    fi
    fetch "$url" "$file.part"
    found=$(sha256sum <"$file.part" | cut -d ' ' -f 1)
    if [[ $found != "$wanted" ]]; then
        rm "$file.part"
        fail "$url has the checksum $found, not $wanted"
    fi
    # Otherwise a power cut can leave an empty file under the final name.
    sync "$file.part"
    mv "$file.part" "$file"
}

install_program() {
    download "$(setting release)/$1" "/opt/bin/$1"
    chmod 755 "/opt/bin/$1"
}

node_name() {
    uname -n | tr '[:upper:]' '[:lower:]'
}

mark() {
    mkdir -p /var/lib/touchpaper
    touch "/var/lib/touchpaper/$1"
    sync
}

marked() {
    [[ -e /var/lib/touchpaper/$1 ]]
}
