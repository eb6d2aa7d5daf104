# shellcheck shell=bash disable=SC2154 # dispatch.sh sets `work`.
# Gives a member the tags, logins, proxy and authorities of the command.
use containers

wanted=$work
staged=/etc/touchpaper/root
logins=/var/lib/kubelet/config.json

# usage: replace FILE SOURCE [PROGRAM]
# PROGRAM's restart is noted first, so that the next run makes it if this one is cut short.
replace() {
    local file=$1 source=$2 program=${3:-}
    [[ ! -e $file || $(<"$file") != "$(<"$source")" ]] || return 0
    step "Replacing $file"
    [[ -z $program ]] || mark "restart-$program"
    install -D --mode 600 "$source" "$file.new"
    # Otherwise a power cut can leave an empty file under the final name.
    sync "$file.new"
    mv "$file.new" "$file"
    sync
}

# usage: replace_staged FILE [PROGRAM]
# A file without a staged copy is not ours to remove.
replace_staged() {
    if [[ -e $wanted$staged$1 ]]; then
        replace "$staged$1" "$wanted$staged$1"
        replace "$1" "$wanted$staged$1" "${2:-}"
    elif [[ -e $staged$1 ]]; then
        step "Removing $1"
        rm -f "$1" "$staged$1"
        sync
    fi
}

# Only the tables of the earlier login's server and the new one's change, because an earlier
# release or a person may have written the rest.
replace_containerd_login() {
    local config=/etc/containerd/config.toml header='\.registry\.configs\.(".*")\.auth]'
    local servers line is_ours=false ours='' rest='' table
    servers=$(cat "$staged$logins" "$wanted$staged$logins" 2>/dev/null || true)
    while IFS= read -r line || [[ -n $line ]]; do
        if [[ $line =~ $header && $servers == *"${BASH_REMATCH[1]}:"* ]]; then
            is_ours=true
        elif [[ $line =~ ^[[:space:]]*\[ ]]; then
            is_ours=false
        fi
        if $is_ours; then ours+=$line$'\n'; else rest+=$line$'\n'; fi
    done <"$config"
    table=$(sed -nE "/$header/,+1p" "$wanted$config")
    table+=${table:+$'\n'}
    [[ $ours != "$table" ]] || return 0
    printf %s "$rest$table" >"$wanted/merged.toml"
    replace "$config" "$wanted/merged.toml" containerd
}

replace_way_out() {
    local proxy=/etc/touchpaper/proxy trust=/etc/touchpaper/trust.pem
    [[ ! -e $wanted$proxy ]] || replace "$proxy" "$wanted$proxy" containerd
    if [[ -e $wanted$trust ]]; then
        replace "$trust" "$wanted$trust" authorities
    elif [[ -e $trust ]]; then
        replace "$trust" /dev/null authorities
    fi
    if marked restart-authorities; then
        mark restart-containerd
        trust_authorities
        rm /var/lib/touchpaper/restart-authorities
    fi
}

# usage: restart_if_due PROGRAM COMMAND...
restart_if_due() {
    marked "restart-$1" || return 0
    step "Restarting $1"
    "${@:2}"
    rm "/var/lib/touchpaper/restart-$1"
}

# Each has the earlier files mounted. The cloud controller has no orderly exit.
restart_azure_clients() {
    restart_container cloud-controller-manager SIGKILL
    local name
    for name in azuredisk azurefile cluster-autoscaler; do
        restart_container "$name" SIGTERM
    done
}

# The KMS plugin reads this too, but uses neither tags nor a secret.
replace_staged /etc/kubernetes/azure.json cloud-controller-manager
replace_staged /etc/kubernetes/azure-client.pem cloud-controller-manager
# This needs the earlier login, so it comes before the next.
replace_containerd_login
# The kubelet reads this again every five minutes.
replace_staged "$logins"
replace_way_out
restart_if_due cloud-controller-manager restart_azure_clients
# Its unit has KillMode=process, so the containers keep running.
restart_if_due containerd systemctl restart containerd
