# shellcheck shell=bash source-path=SCRIPTDIR
# Calls to Microsoft Graph, in the Azure CLI's current cloud.

# shellcheck source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

graph_url=$(az cloud show --query endpoints.microsoftGraphResourceId --output tsv)
# Only some clouds end it with a slash.
graph_url=${graph_url%/}/v1.0

# usage: graph METHOD PATH [OPTION]...
graph() {
    az rest --method "$1" --url "$graph_url/$2" "${@:3}" --output json
}

# Graph's replicas learn of a change late, and refuse what depends on it in many different words.
# So all but a lack of rights is tried again, for as long as the Azure CLI itself would.
patiently() {
    local attempt answer
    for attempt in {1..36}; do
        if answer=$("$@" 2>"$scratch/refusal"); then
            printf '%s\n' "$answer"
            return
        fi
        if grep -q 'Insufficient privileges' "$scratch/refusal"; then
            fail "$(<"$scratch/refusal")" "This needs an Entra role such as Cloud Application Administrator."
        fi
        if [[ $attempt == 1 ]]; then
            echo "Waiting up to three minutes for Entra, which says: $(tail -n 1 "$scratch/refusal")" >&2
        fi
        sleep 5
    done
    fail "$(<"$scratch/refusal")"
}

# usage: assign APPLICATIONS_PRINCIPAL_ID ROLE_ID OBJECT_ID
assign() {
    local body answer
    body=$(jq -nc --arg resourceId "$1" --arg appRoleId "$2" --arg principalId "$3" \
        '{$resourceId, $appRoleId, $principalId}')
    if ! answer=$(graph post "servicePrincipals/$1/appRoleAssignedTo" --body "$body" 2>&1) &&
        [[ $answer != *'Permission being assigned already exists'* ]]; then
        echo "$answer" >&2
        return 1
    fi
}
