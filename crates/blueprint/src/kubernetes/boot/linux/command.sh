#!/bin/bash
# Run by a managed Run Command. It brings every file that it needs, so that it also works on a member
# that an earlier release installed. Those that hold secrets come in the variables FILE_1, FILE_2...
# @unpack

work=$(mktemp --directory /run/touchpaper.XXXXXX)
trap 'rm -rf "$work"' EXIT
unpack "$work" <"$0"
for variable in "${!FILE_@}"; do
    unpack "$work" <<<"${!variable}"
    unset "$variable"
done
run "$work/opt/touchpaper/dispatch.sh" "$work"
[[ ! -e $work/result ]] || cat "$work/result"
