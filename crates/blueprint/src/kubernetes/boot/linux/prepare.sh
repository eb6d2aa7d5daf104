#!/bin/bash
# Installs a member's programs. A Run Command then tells it to start the cluster, or to join it.
# shellcheck source-path=SCRIPTDIR source=common.sh
source /opt/touchpaper/common.sh
# shellcheck source-path=SCRIPTDIR source=system.sh
source /opt/touchpaper/system.sh

trust_authorities
check_outbound
install_packages
install_kubernetes
mark prepared
step "Prepared"
