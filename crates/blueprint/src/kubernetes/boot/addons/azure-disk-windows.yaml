# It takes the API's own address from kube-proxy's kubeconfig, so that it does not depend on Services.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: csi-azuredisk-node-windows, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: csi-azuredisk-node-windows}
  template:
    metadata:
      labels: {app: csi-azuredisk-node-windows}
    spec:
      serviceAccountName: csi-azuredisk-node
      priorityClassName: system-node-critical
      hostNetwork: true
      securityContext:
        windowsOptions: {hostProcess: true, runAsUserName: 'NT AUTHORITY\system'}
      nodeSelector: {kubernetes.io/os: windows}
      # It reads the node's labels only when it registers, so it waits for the node manager.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: node.kubernetes.io/instance-type, operator: Exists}]
      tolerations: [{operator: Exists}]
      initContainers:
        - name: socket-folder
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/azuredisk-csi:v1.34.5-windows-hp
          command: [powershell.exe, -c, 'New-Item -Force -ItemType Directory C:\var\lib\kubelet\plugins\disk.csi.azure.com']
      containers:
        - name: azuredisk
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/azuredisk-csi:v1.34.5-windows-hp
          command: [azurediskplugin.exe]
          args:
            - --endpoint=unix://C:\\var\\lib\\kubelet\\plugins\\disk.csi.azure.com\\csi.sock
            - --nodeid=$(KUBE_NODE_NAME)
            - --kubeconfig=/var/lib/kube-proxy/kubeconfig.conf
            - --enable-windows-host-process=true
            - --allow-empty-cloud-config=true
            # Otherwise it asks Azure for the zone, and crashes for lack of azure.json.
            - --get-node-info-from-labels=true
            - --remove-not-ready-taint=false
            - --v=2
          env:
            - {name: KUBE_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          resources: {requests: {cpu: 10m, memory: 40Mi}}
          lifecycle:
            preStop:
              exec:
                command: [/azurediskplugin.exe, --pre-stop-hook=true, --kubeconfig=/var/lib/kube-proxy/kubeconfig.conf]
          volumeMounts: [{name: kubeconfig, mountPath: /var/lib/kube-proxy}]
        - name: node-driver-registrar
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/csi-node-driver-registrar:v2.17.0
          command: [csi-node-driver-registrar.exe]
          args:
            - --csi-address=unix://C:\\var\\lib\\kubelet\\plugins\\disk.csi.azure.com\\csi.sock
            - --kubelet-registration-path=C:\\var\\lib\\kubelet\\plugins\\disk.csi.azure.com\\csi.sock
            - --plugin-registration-path=C:\\var\\lib\\kubelet\\plugins_registry\\
          resources: {requests: {cpu: 30m, memory: 40Mi}}
      volumes: [{name: kubeconfig, configMap: {name: kube-proxy}}]
