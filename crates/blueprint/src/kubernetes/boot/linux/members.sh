# shellcheck shell=bash disable=SC2154 # dispatch.sh sets `work`.
# Makes this machine a member, unless it is one, and gives it the command's tags and logins.

if ! marked "done"; then
    rm -rf /etc/touchpaper/addons
    while read -r file; do
        install -D --mode "$(stat --format %a "$work/$file")" "$work/$file" "/$file"
    done < <(find "$work" -mindepth 2 -type f -printf '%P\n')
    # That script reports its own failure.
    bash /opt/touchpaper/provision.sh || exit
fi
# Also after provisioning, which may have finished an attempt that began with other values.
use update
if [[ $(<"$work/etc/touchpaper/start") != join ]]; then
    use addons
fi
