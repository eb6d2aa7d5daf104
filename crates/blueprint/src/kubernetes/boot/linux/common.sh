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

# usage: outside COMMAND...
# Runs a program that leaves the network. No other gets the proxy's variables: kubeadm would copy
# them, with the password, into pods that others can read.
outside() (
    # The caller reports a failure, and may try again.
    trap - ERR
    if [[ -e /etc/touchpaper/proxy ]]; then
        while IFS= read -r variable; do
            export "${variable?}"
        done </etc/touchpaper/proxy
    fi
    "$@"
)

# Prints where this machine gets a URL.
mirrored() {
    local host mirror
    while read -r host mirror; do
        if [[ $1 == "https://$host/"* ]]; then
            echo "$mirror${1#"https://$host"}"
            return
        fi
    done < <(setting mirror)
    echo "$1"
}

# Makes the system trust the cluster file's authorities, and a stamp's own.
trust_authorities() {
    local sources=(/etc/touchpaper/trust.pem) file=/usr/local/share/ca-certificates/touchpaper.crt wanted
    [[ $(setting os) != flatcar ]] || file=/etc/ssl/certs/touchpaper.pem
    ! enabled agent-authorities || sources+=(/var/lib/waagent/Certificates.pem)
    # The agent's file also holds the keys of the machine's own certificates.
    wanted=$(sed -n '/^-----BEGIN CERTIFICATE-----/,/^-----END CERTIFICATE-----/p' "${sources[@]}" 2>/dev/null || true)
    [[ -n $wanted || -e $file ]] || return 0
    step "Trusting the private authorities"
    install -D --mode 644 /dev/stdin "$file" <<<"$wanted"
    if [[ $(setting os) == flatcar ]]; then update-ca-certificates; else update-ca-certificates --fresh; fi
}

# usage: fetch URL FILE
fetch() {
    local url
    url=$(mirrored "$1")
    retry 10 outside curl --fail --silent --show-error --location --connect-timeout 10 --max-time 300 \
        --output "$2" "$url" || fail "cannot download $url"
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
