apiVersion: v1
kind: ServiceAccount
metadata: {name: cloud-controller-manager, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "system:cloud-controller-manager"}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: ["*"]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch, update]}
  - {apiGroups: [""], resources: [services, services/status], verbs: [list, watch, patch, update]}
  - {apiGroups: [""], resources: [endpoints, serviceaccounts], verbs: [get, list, watch, create, update]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "system:cloud-controller-manager"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:cloud-controller-manager"}
subjects: [{kind: ServiceAccount, name: cloud-controller-manager, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "cloud-controller-manager:authentication-reader", namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects: [{kind: ServiceAccount, name: cloud-controller-manager, namespace: kube-system}]
---
# One on each member of the control plane. They elect a leader.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cloud-controller-manager, namespace: kube-system}
spec:
  selector:
    matchLabels: {component: cloud-controller-manager}
  template:
    metadata:
      labels: {component: cloud-controller-manager, tier: control-plane}
    spec:
      serviceAccountName: cloud-controller-manager
      priorityClassName: system-node-critical
      hostNetwork: true
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{operator: Exists}]
      containers:
        - name: cloud-controller-manager
          image: mcr.microsoft.com/oss/v2/kubernetes/azure-cloud-controller-manager
          command: [cloud-controller-manager]
          # The check for `ready` finds the cause of a failed start in the pod's status.
          terminationMessagePolicy: FallbackToLogsOnError
          env: []
          # azure.json is root's alone.
          securityContext: {runAsUser: 0}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          livenessProbe:
            httpGet: {scheme: HTTPS, port: 10268, path: /healthz}
            initialDelaySeconds: 20
            timeoutSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /etc/kubernetes/azure.json, readOnly: true}
            - {name: trust, mountPath: /etc/ssl, readOnly: true}
            - {name: trust-targets, mountPath: /usr/share/ca-certificates, readOnly: true}
      volumes:
        - {name: config, hostPath: {path: /etc/kubernetes/azure.json, type: File}}
        - {name: trust, hostPath: {path: /etc/ssl}}
        - {name: trust-targets, hostPath: {path: /usr/share/ca-certificates}}
