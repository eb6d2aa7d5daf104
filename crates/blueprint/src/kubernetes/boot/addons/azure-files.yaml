apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: file.csi.azure.com}
spec:
  attachRequired: false
  podInfoOnMount: true
  fsGroupPolicy: ReadWriteOnceWithFSType
  volumeLifecycleModes: [Persistent, Ephemeral]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: azurefile-csi}
provisioner: file.csi.azure.com
parameters: {skuName: Standard_LRS}
reclaimPolicy: Delete
volumeBindingMode: Immediate
allowVolumeExpansion: true
mountOptions: [mfsymlinks, cache=strict, nosharesock, actimeo=30]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: csi-azurefile-controller, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: csi-azurefile-controller}
rules:
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [persistentvolumeclaims/status], verbs: [patch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch, create, update, patch]}
  # It puts the storage account's key in a Secret beside the claim.
  - {apiGroups: [""], resources: [secrets], verbs: [get, create]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes, volumeattributesclasses], verbs: [get, list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: csi-azurefile-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: csi-azurefile-controller}
subjects: [{kind: ServiceAccount, name: csi-azurefile-controller, namespace: kube-system}]
---
# One on each member of the control plane. They elect leaders.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: csi-azurefile-controller, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: csi-azurefile-controller}
  template:
    metadata:
      labels: {app: csi-azurefile-controller}
    spec:
      serviceAccountName: csi-azurefile-controller
      priorityClassName: system-cluster-critical
      hostNetwork: true
      securityContext: {seccompProfile: {type: RuntimeDefault}}
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{operator: Exists}]
      containers:
        - name: azurefile
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/azurefile-csi:v1.35.7
          # Without the empty name, a Secret with a cloud config would override azure.json.
          args: [
            "--endpoint=unix:///csi/csi.sock", --cloud-config-secret-name=, --v=2,
            --allow-empty-cloud-config=false,
          ]
          terminationMessagePolicy: FallbackToLogsOnError
          # These keep azcopy, which clones volumes, from filling the member's memory.
          env:
            - {name: AZCOPY_CONCURRENCY_VALUE, value: "10"}
            - {name: AZCOPY_CONCURRENT_FILES, value: "20"}
            - {name: AZCOPY_BUFFER_GB, value: "1"}
          # azure.json is root's alone.
          securityContext: {runAsUser: 0, capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 10m, memory: 20Mi}, limits: {memory: 800Mi}}
          livenessProbe:
            httpGet: {host: localhost, port: 29612, path: /healthz}
            initialDelaySeconds: 30
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 5
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: azcopy, mountPath: /root/.azcopy}
            - {name: config, mountPath: /etc/kubernetes/azure.json, readOnly: true}
        - name: csi-provisioner
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/csi-provisioner:v6.3.0
          args: [
            --csi-address=/csi/csi.sock, --leader-election, --timeout=1200s, --retry-interval-max=30m,
            --extra-create-metadata=true, --snapshot-orphan-sweep-interval=0,
            --kube-api-qps=50, --kube-api-burst=100,
          ]
          securityContext: {capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 10m, memory: 20Mi}}
          volumeMounts: [{name: socket, mountPath: /csi}]
        - name: csi-resizer
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/csi-resizer:v2.2.0
          args: [
            --csi-address=/csi/csi.sock, --leader-election, --timeout=120s, --retry-interval-max=30m,
            --handle-volume-inuse-error=false,
          ]
          securityContext: {capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 10m, memory: 20Mi}}
          volumeMounts: [{name: socket, mountPath: /csi}]
        - name: liveness-probe
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/livenessprobe:v2.19.0
          args: [--csi-address=/csi/csi.sock, --probe-timeout=3s, "--http-endpoint=localhost:29612"]
          securityContext: {capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 10m, memory: 20Mi}}
          volumeMounts: [{name: socket, mountPath: /csi}]
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: azcopy, emptyDir: {}}
        - {name: config, hostPath: {path: /etc/kubernetes/azure.json, type: File}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: csi-azurefile-node, namespace: kube-system}
---
# A node has no Azure identity, so it reads the storage account's key from the claim's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: csi-azurefile-node}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: csi-azurefile-node}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: csi-azurefile-node}
subjects: [{kind: ServiceAccount, name: csi-azurefile-node, namespace: kube-system}]
---
# It installs nothing on the host, because the image has the mount helpers for SMB and plain NFS.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: csi-azurefile-node, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: csi-azurefile-node}
  template:
    metadata:
      labels: {app: csi-azurefile-node}
    spec:
      serviceAccountName: csi-azurefile-node
      priorityClassName: system-node-critical
      hostNetwork: true
      securityContext: {seccompProfile: {type: RuntimeDefault}}
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - name: azurefile
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/azurefile-csi:v1.35.7
          args: ["--endpoint=unix:///csi/csi.sock", "--nodeid=$(KUBE_NODE_NAME)", --cloud-config-secret-name=, --v=2]
          env:
            - {name: KUBE_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          securityContext: {privileged: true}
          resources: {requests: {cpu: 10m, memory: 20Mi}}
          livenessProbe:
            httpGet: {host: localhost, port: 29613, path: /healthz}
            initialDelaySeconds: 30
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 5
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: kubelet, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
            - {name: devices, mountPath: /dev}
        - name: node-driver-registrar
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/csi-node-driver-registrar:v2.17.0
          args:
            - --csi-address=/csi/csi.sock
            - --kubelet-registration-path=/var/lib/kubelet/plugins/file.csi.azure.com/csi.sock
          securityContext: {capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 10m, memory: 20Mi}}
          volumeMounts: [{name: socket, mountPath: /csi}, {name: registry, mountPath: /registration}]
        - name: liveness-probe
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/livenessprobe:v2.19.0
          args: [--csi-address=/csi/csi.sock, --probe-timeout=3s, "--http-endpoint=localhost:29613"]
          securityContext: {capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 10m, memory: 20Mi}}
          volumeMounts: [{name: socket, mountPath: /csi}]
      volumes:
        - {name: socket, hostPath: {path: /var/lib/kubelet/plugins/file.csi.azure.com, type: DirectoryOrCreate}}
        - {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry, type: DirectoryOrCreate}}
        - {name: kubelet, hostPath: {path: /var/lib/kubelet, type: Directory}}
        - {name: devices, hostPath: {path: /dev, type: Directory}}
