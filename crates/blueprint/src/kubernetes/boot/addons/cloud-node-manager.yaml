apiVersion: v1
kind: ServiceAccount
metadata: {name: cloud-node-manager, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: cloud-node-manager}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, update, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cloud-node-manager}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cloud-node-manager}
subjects: [{kind: ServiceAccount, name: cloud-node-manager, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cloud-node-manager, namespace: kube-system}
spec:
  selector:
    matchLabels: {k8s-app: cloud-node-manager}
  template:
    metadata:
      labels: {k8s-app: cloud-node-manager}
    spec:
      serviceAccountName: cloud-node-manager
      priorityClassName: system-node-critical
      hostNetwork: true
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - name: cloud-node-manager
          image: mcr.microsoft.com/oss/v2/kubernetes/azure-cloud-node-manager
          command: [cloud-node-manager, "--node-name=$(NODE_NAME)"]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          resources:
            requests: {cpu: 50m, memory: 50Mi}
