# shellcheck shell=bash disable=SC2154 # dispatch.sh sets `work`.
# Saves a snapshot of etcd, proves that it can be restored, and uploads it. Answers with the size and
# the SHA-256 of the upload.
use containers

folder=/var/lib/touchpaper/snapshot
rm -rf "$folder"
install --directory --mode 700 "$folder"
trap 'rm -rf "$folder"' EXIT
image=$(sed -n 's/^ *image: //p' /etc/kubernetes/manifests/etcd.yaml)

etcdctl() {
    local pki=/etc/kubernetes/pki/etcd
    in_etcd_image "$image" "$folder" etcdctl --endpoints https://127.0.0.1:2379 --cacert "$pki/ca.crt" \
        --cert "$pki/healthcheck-client.crt" --key "$pki/healthcheck-client.key" "$@"
}

step "Saving a snapshot"
# A member that is cut off from the others would give old data.
retry 3 etcdctl endpoint health || fail "etcd has no quorum on this member."
etcdctl snapshot save "$folder/etcd.db"

step "Verifying the snapshot"
restore_snapshot "$image" "$folder/etcd.db" --data-dir "$folder/trial"
rm -rf "$folder/trial"

step "Uploading the snapshot"
gzip "$folder/etcd.db"
file=$folder/etcd.db.gz
# The signed address stays out of the list of processes.
retry 3 outside curl --fail --silent --show-error --connect-timeout 10 --config "$work/blob" --upload-file "$file" \
    --header 'x-ms-blob-type: BlockBlob' --header "Content-MD5: $(openssl md5 -binary "$file" | base64)" ||
    fail "cannot upload the snapshot. Members must be able to reach Azure Storage."
echo "$(stat --format %s "$file") $(sha256sum <"$file" | cut -d ' ' -f 1)" >"$work/result"
