# shellcheck shell=bash
# What the scripts of this folder share.

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

for program in az jq openssl; do
    command -v "$program" >/dev/null || fail "This needs $program, which is not on PATH."
done

# Secrets go in private files, because every user of a machine can see a command's arguments.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Prints each item of a list of Resource Manager's or Graph's, through all its pages.
list_all() {
    local url=$1 page
    while [[ -n $url ]]; do
        page=$(az rest --method get --url "$url" --output json) || return
        jq -c '.value[]' <<<"$page" || return
        url=$(jq -r '.nextLink // ."@odata.nextLink" // ""' <<<"$page")
    done
}

# The token names a user, a service principal and a managed identity alike.
caller_id() {
    az account get-access-token --query accessToken --output tsv |
        jq -Rer 'split(".")[1] | gsub("-"; "+") | gsub("_"; "/") | @base64d | fromjson | .oid'
}
