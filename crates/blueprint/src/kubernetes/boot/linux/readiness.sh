# shellcheck shell=bash disable=SC2154 # dispatch.sh sets `work`.
# Answers with a character for each node of the orders, because Azure passes on only 4,096: `.` if it
# is Ready, `-` if there is no such Node, and otherwise the minutes since it last was, or `x` for ten
# or more.

step "Listing the nodes"
ready='.status.conditions[?(@.type=="Ready")]'
row="{.metadata.name} {$ready.status} {$ready.lastTransitionTime}{\"\\n\"}"
nodes=$(retry 3 kubectl --request-timeout 60s get nodes --output "jsonpath={range .items[*]}$row{end}") ||
    fail "the API does not answer. If etcd has lost its quorum, run \`touchpaper restore\`."

declare -A marks
now=$(date +%s)
while read -r name status since; do
    if [[ $status == True ]]; then
        marks[$name]=.
    elif [[ -n $since ]]; then
        minutes=$(((now - $(date --date "$since" +%s)) / 60))
        marks[$name]=$((minutes < 0 ? 0 : minutes))
        ((minutes < 10)) || marks[$name]=x
    fi
done <<<"$nodes"
for name in $(order node); do
    printf %s "${marks[$name]:--}"
done >"$work/result"
