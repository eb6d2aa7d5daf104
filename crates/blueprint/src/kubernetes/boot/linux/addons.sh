# shellcheck shell=bash disable=SC2154 # dispatch.sh sets `work`.
# Removes the add-ons that the orders name, and applies those that the command has brought.

kinds=deployments,daemonsets,services,apiservices,storageclasses,csidrivers
kinds+=,clusterrolebindings,clusterroles,rolebindings,roles,serviceaccounts

# usage: apply FOLDER
# The API quotes what it refuses, which may be a secret.
apply() {
    local errors
    errors=$(kubectl apply --server-side --force-conflicts --kustomize "$1" 2>&1 >/dev/null) && return
    if [[ -e $1/secret ]]; then
        errors=$(sed -E '/no matches for kind|not found$/!s/(["`{]).*/\1.../' <<<"$errors")
    fi
    echo "$errors"
    return 1
}

for name in $(order remove); do
    step "Removing $name, if it is there"
    retry 6 kubectl delete "$kinds" --all-namespaces --selector "touchpaper/addon=$name" \
        --cascade=foreground --timeout 2m
done

for addon in "$work"/etc/touchpaper/addons/*/; do
    [[ -d $addon ]] || continue
    name=$(basename "$addon")
    step "Applying ${name#*-}"
    if [[ -e $addon/source ]]; then
        read -r checksum url <"$addon/source"
        download "$url" "$addon/manifest.yaml" "$checksum"
    fi
    # A kind that an earlier object has defined takes a moment to be served.
    retry 12 apply "$addon" || fail "the cluster did not take ${name#*-}."
done
