apiVersion: v1
kind: ServiceAccount
metadata: {name: cluster-autoscaler, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: cluster-autoscaler}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [pods/status], verbs: [update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  # It simulates the scheduler, so it reads all that the scheduler does.
  - apiGroups: [""]
    resources: [namespaces, pods, services, replicationcontrollers, persistentvolumes, persistentvolumeclaims]
    verbs: [get, list, watch]
  - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get, list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [get, list, watch]
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaims, resourceslices], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cluster-autoscaler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-autoscaler}
subjects: [{kind: ServiceAccount, name: cluster-autoscaler, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: cluster-autoscaler, namespace: kube-system}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch, create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [get, update, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: cluster-autoscaler, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cluster-autoscaler}
subjects: [{kind: ServiceAccount, name: cluster-autoscaler, namespace: kube-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cluster-autoscaler, namespace: kube-system}
spec:
  replicas: 1
  selector:
    matchLabels: {app: cluster-autoscaler}
  # The old pod goes first, because it holds the port on what may be the only member.
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  template:
    metadata:
      labels: {app: cluster-autoscaler}
    spec:
      serviceAccountName: cluster-autoscaler
      priorityClassName: system-cluster-critical
      # It must find Azure even when CoreDNS is waiting for a node.
      hostNetwork: true
      dnsPolicy: Default
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      # The first toleration that matches counts, so the pod leaves a member that has died.
      tolerations:
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 120}
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 120}
        - {operator: Exists}
      containers:
        - name: cluster-autoscaler
          image: registry.k8s.io/autoscaling/cluster-autoscaler
          command: [/cluster-autoscaler]
          args:
            - --cloud-provider=azure
            - --cloud-config=/etc/kubernetes/azure.json
            - --address=127.0.0.1:8085
            - --enforce-node-group-min-size=true
            - --skip-nodes-with-local-storage=false
            - --v=2
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            # From 1.35 on, this keeps it from overwriting a change that it has not seen.
            - {name: AZURE_ENABLE_VMSS_ETAG, value: "true"}
          # An evicted pod holds this port until it has ended, so its successor picks another member.
          ports: [{name: http, containerPort: 8085, hostPort: 8085}]
          securityContext:
            # azure.json is root's alone.
            runAsUser: 0
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          resources: {requests: {cpu: 100m, memory: 300Mi}}
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: 8085, path: /health-check}
            initialDelaySeconds: 30
            timeoutSeconds: 5
          volumeMounts: [{name: config, mountPath: /etc/kubernetes/azure.json, readOnly: true}]
      volumes: [{name: config, hostPath: {path: /etc/kubernetes/azure.json, type: File}}]
