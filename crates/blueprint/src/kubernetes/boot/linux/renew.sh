# shellcheck shell=bash disable=SC2154 # dispatch.sh sets `work`.
# Renews this member's certificates, also after they have expired. etcd reads its own at each
# handshake, so it keeps running.
use containers

# A renewal that fails on another member is sent to all again.
if [[ -n $(find /var/lib/touchpaper -maxdepth 1 -name renewed -mtime -30) ]] &&
    openssl x509 -checkend $((300 * 86400)) -noout -in /etc/kubernetes/pki/apiserver.crt; then
    return 0
fi
rm -f /var/lib/touchpaper/renewed

config=$work/etc/touchpaper/cluster.yaml
is_ready() {
    kubectl --request-timeout 10s get --raw /readyz
}
was_ready=true
is_ready || was_ready=false

step "Renewing the certificates"
kubeadm certs renew all --config "$config"
sync

# A kubelet renews its own, unless it was off for too long. It asks for a new one with this.
pki=/var/lib/kubelet/pki
if ! openssl x509 -checkend 3600 -noout -in "$pki/kubelet-client-current.pem"; then
    step "Renewing the kubelet's certificate"
    install --mode 600 /dev/null /etc/kubernetes/bootstrap-kubelet.conf
    kubeadm kubeconfig user --config "$config" --validity-period 24h --org system:nodes \
        --client-name "system:node:$(node_name)" >/etc/kubernetes/bootstrap-kubelet.conf
    rm -f /etc/kubernetes/kubelet.conf "$pki"/kubelet-client-*
    sync
    systemctl restart kubelet
fi

for program in kube-apiserver kube-controller-manager kube-scheduler; do
    step "Restarting $program"
    restart_container "$program" SIGTERM
done
# After an expiry there is no quorum until the other members are renewed too.
if $was_ready; then
    step "Waiting for the API"
    retry 60 is_ready
fi
mark renewed
