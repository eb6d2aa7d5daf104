apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disk.csi.azure.com}
spec: {attachRequired: true, podInfoOnMount: false, fsGroupPolicy: File}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: managed-csi
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: disk.csi.azure.com
parameters: {skuName: StandardSSD_LRS}
reclaimPolicy: Delete
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: managed-csi-premium}
provisioner: disk.csi.azure.com
parameters: {skuName: Premium_LRS}
reclaimPolicy: Delete
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: csi-azuredisk-controller, namespace: kube-system}
---
# It needs no Secrets: when it is refused the one with a cloud config, it reads azure.json.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: csi-azuredisk-controller}
rules:
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [persistentvolumeclaims/status], verbs: [patch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch, create, update, patch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes, volumeattributesclasses], verbs: [get, list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [get, list, watch, patch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments/status], verbs: [patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: csi-azuredisk-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: csi-azuredisk-controller}
subjects: [{kind: ServiceAccount, name: csi-azuredisk-controller, namespace: kube-system}]
---
# One on each member of the control plane. They elect leaders. No sidecar is given the feature gate
# VolumeAttributesClass, so each finds out for itself that Kubernetes 1.33 lacks that API.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: csi-azuredisk-controller, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: csi-azuredisk-controller}
  template:
    metadata:
      labels: {app: csi-azuredisk-controller}
    spec:
      serviceAccountName: csi-azuredisk-controller
      priorityClassName: system-cluster-critical
      hostNetwork: true
      securityContext: {seccompProfile: {type: RuntimeDefault}}
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{operator: Exists}]
      containers:
        - name: azuredisk
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/azuredisk-csi:v1.34.5
          args: ["--endpoint=unix:///csi/csi.sock", --allow-empty-cloud-config=false, --v=2]
          terminationMessagePolicy: FallbackToLogsOnError
          env: []
          # azure.json is root's alone.
          securityContext: {runAsUser: 0, capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 10m, memory: 20Mi}}
          livenessProbe:
            httpGet: {host: localhost, port: 29602, path: /healthz}
            initialDelaySeconds: 30
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 5
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: config, mountPath: /etc/kubernetes/azure.json, readOnly: true}
        - name: csi-provisioner
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/csi-provisioner:v6.3.0
          args: [
            --csi-address=/csi/csi.sock, --leader-election, --timeout=30s, --retry-interval-max=30m,
            --extra-create-metadata=true, --strict-topology=true, --snapshot-orphan-sweep-interval=0,
            --kube-api-qps=50, --kube-api-burst=100,
          ]
          securityContext: {capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 10m, memory: 20Mi}}
          volumeMounts: [{name: socket, mountPath: /csi}]
        - name: csi-attacher
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/csi-attacher:v4.12.0
          args: [
            --csi-address=/csi/csi.sock, --leader-election, --timeout=1200s, --worker-threads=1000,
            --kube-api-qps=200, --kube-api-burst=400,
          ]
          securityContext: {capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 10m, memory: 20Mi}}
          volumeMounts: [{name: socket, mountPath: /csi}]
        - name: csi-resizer
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/csi-resizer:v2.2.0
          args: [
            --csi-address=/csi/csi.sock, --leader-election, --timeout=240s, --retry-interval-max=30m,
            --handle-volume-inuse-error=false,
          ]
          securityContext: {capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 10m, memory: 20Mi}}
          volumeMounts: [{name: socket, mountPath: /csi}]
        - name: liveness-probe
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/livenessprobe:v2.19.0
          args: [--csi-address=/csi/csi.sock, --probe-timeout=3s, "--http-endpoint=localhost:29602"]
          securityContext: {capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 10m, memory: 20Mi}}
          volumeMounts: [{name: socket, mountPath: /csi}]
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: config, hostPath: {path: /etc/kubernetes/azure.json, type: File}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: csi-azuredisk-node, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: csi-azuredisk-node}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: csi-azuredisk-node}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: csi-azuredisk-node}
subjects: [{kind: ServiceAccount, name: csi-azuredisk-node, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: csi-azuredisk-node, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: csi-azuredisk-node}
  template:
    metadata:
      labels: {app: csi-azuredisk-node}
    spec:
      serviceAccountName: csi-azuredisk-node
      priorityClassName: system-node-critical
      hostNetwork: true
      securityContext: {seccompProfile: {type: RuntimeDefault}}
      nodeSelector: {kubernetes.io/os: linux}
      # Without azure.json it takes the zone and the size from the node's labels, and only when it
      # registers. So it waits until the node has them.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: node.kubernetes.io/instance-type, operator: Exists}]
      tolerations: [{operator: Exists}]
      containers:
        - name: azuredisk
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/azuredisk-csi:v1.34.5
          args: [
            "--endpoint=unix:///csi/csi.sock", "--nodeid=$(KUBE_NODE_NAME)", --v=2,
            --allow-empty-cloud-config=true, --get-node-info-from-labels=true,
            --remove-not-ready-taint=false,
          ]
          env:
            - {name: KUBE_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          securityContext: {privileged: true}
          resources: {requests: {cpu: 10m, memory: 20Mi}}
          # On a node that is being drained, this waits for the disks to be detached.
          lifecycle: {preStop: {exec: {command: [/azurediskplugin, --pre-stop-hook=true]}}}
          livenessProbe:
            httpGet: {host: localhost, port: 29603, path: /healthz}
            initialDelaySeconds: 30
            periodSeconds: 30
            timeoutSeconds: 30
            failureThreshold: 5
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: kubelet, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
            - {name: devices, mountPath: /dev}
            - {name: scsi, mountPath: /sys/bus/scsi/devices}
            - {name: classes, mountPath: /sys/class}
        - name: node-driver-registrar
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/csi-node-driver-registrar:v2.17.0
          args:
            - --csi-address=/csi/csi.sock
            - --kubelet-registration-path=/var/lib/kubelet/plugins/disk.csi.azure.com/csi.sock
          securityContext: {capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 10m, memory: 20Mi}}
          volumeMounts: [{name: socket, mountPath: /csi}, {name: registry, mountPath: /registration}]
        - name: liveness-probe
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/livenessprobe:v2.19.0
          args: [--csi-address=/csi/csi.sock, --probe-timeout=10s, "--http-endpoint=localhost:29603"]
          securityContext: {capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 10m, memory: 20Mi}}
          volumeMounts: [{name: socket, mountPath: /csi}]
      volumes:
        - {name: socket, hostPath: {path: /var/lib/kubelet/plugins/disk.csi.azure.com, type: DirectoryOrCreate}}
        - {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry, type: DirectoryOrCreate}}
        - {name: kubelet, hostPath: {path: /var/lib/kubelet, type: Directory}}
        - {name: devices, hostPath: {path: /dev, type: Directory}}
        - {name: scsi, hostPath: {path: /sys/bus/scsi/devices, type: Directory}}
        - {name: classes, hostPath: {path: /sys/class, type: Directory}}
