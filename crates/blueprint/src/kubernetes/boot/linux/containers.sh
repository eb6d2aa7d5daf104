# shellcheck shell=bash
# Acts on containers without the API.

# usage: restart_container NAME SIGNAL
# The kubelet starts another, which mounts and reads its files anew.
restart_container() {
    local labels='labels."io.kubernetes.pod.namespace"==kube-system' containers
    labels+=",labels.\"io.kubernetes.container.name\"==$1"
    containers=$(retry 12 ctr --namespace k8s.io containers list --quiet "$labels")
    have_stopped "$containers" "$2" || retry 14 have_stopped "$containers" ||
        retry 24 have_stopped "$containers" SIGKILL || fail "$1 did not stop"
}

# usage: have_stopped IDS [SIGNAL]
# Sends the signal to those of the containers that still have a task.
have_stopped() {
    local tasks id status=0
    tasks=$(ctr --namespace k8s.io tasks list --quiet) || return 1
    for id in $1; do
        [[ $tasks == *"$id"* ]] || continue
        [[ -z ${2:-} ]] || ctr --namespace k8s.io tasks kill --signal "$2" "$id" || true
        status=1
    done
    return "$status"
}

# usage: in_etcd_image IMAGE FOLDER PROGRAM ARGUMENT...
# The program sees FOLDER and etcd's certificates.
in_etcd_image() {
    local pki=/etc/kubernetes/pki/etcd
    ctr --namespace k8s.io run --rm --net-host \
        --mount "type=bind,src=$2,dst=$2,options=rbind:rw" \
        --mount "type=bind,src=$pki,dst=$pki,options=rbind:ro" "$1" "touchpaper-$$-$RANDOM" "${@:3}"
}

# usage: restore_snapshot IMAGE FILE ARGUMENT...
# Fails unless the file has the checksum that etcd gave it. The data must go beside the file.
restore_snapshot() {
    # Images have etcdutl only from 3.6.5 on, and the etcdctl of 3.6 cannot restore.
    local image=$1 program=etcdutl
    case $image in
    *:3.5.*) program=etcdctl ;;
    *:3.6.[0-4]-*)
        image=${image%:*}:3.6.5-0
        retry 5 outside ctr --namespace k8s.io images pull --hosts-dir /etc/containerd/certs.d "$image" >/dev/null
        ;;
    esac
    in_etcd_image "$image" "${2%/*}" "$program" snapshot restore "${@:2}" 2>&1 | sed '/^{"level":"info"\|\tinfo\t/d'
}
