#!/bin/bash
# Makes this machine a node. Safe to run again after a failure at any point.
# shellcheck source-path=SCRIPTDIR source=common.sh
source /opt/touchpaper/common.sh
# shellcheck source-path=SCRIPTDIR source=system.sh
source /opt/touchpaper/system.sh
# shellcheck source-path=SCRIPTDIR source=cluster.sh
source /opt/touchpaper/cluster.sh

trust_authorities
if ! marked prepared; then
    check_outbound
    install_packages
fi
install_kubernetes
set_host_name
configure_system
if enabled control-plane; then
    mount_etcd_disk
fi
if ! marked member; then
    become_member
fi
if enabled control-plane; then
    finish_control_plane
fi
mark "done"
step "Provisioned"
