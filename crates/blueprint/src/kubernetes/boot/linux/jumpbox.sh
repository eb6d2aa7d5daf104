#!/bin/bash
# Gives the jumpbox's user kubectl and the admin's kubeconfig.
# shellcheck source-path=SCRIPTDIR source=common.sh
source /opt/touchpaper/common.sh

trust_authorities
step "Installing kubectl"
install_program kubectl
ln --symbolic --force /opt/bin/kubectl /usr/local/bin/kubectl

step "Installing the kubeconfig"
user=$(setting user)
home=$(getent passwd "$user" | cut -d : -f 6)
install --directory --owner "$user" --mode 700 "$home/.kube"
install --owner "$user" --mode 600 /etc/touchpaper/kubeconfig "$home/.kube/config"
mark "done"
