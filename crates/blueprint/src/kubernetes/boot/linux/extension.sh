#!/bin/bash
# Run by the CustomScript extension.
# @unpack

provision=/opt/touchpaper/provision.sh
prepare=/opt/touchpaper/prepare.sh

carries() {
    grep -q "^#file [0-7]* $1 " "$0"
}

# Custom data writes that script last.
await_custom_data() {
    local waited
    for ((waited = 0; waited < 1200; waited++)); do
        [[ ! -s $provision ]] || return 0
        sleep 1
    done
    echo "The boot files never arrived: the image must run cloud-init or Ignition." >&2
    exit 100
}

if [[ -e /var/lib/touchpaper/done ]]; then
    echo "This machine is already provisioned."
    exit
fi
# The jumpbox has no custom data, and carries the script itself.
carries "$provision" || await_custom_data
# Only now, because an earlier release's custom data writes some of the same paths.
unpack "" <"$0"
if carries "$prepare"; then run "$prepare"; else run "$provision"; fi
