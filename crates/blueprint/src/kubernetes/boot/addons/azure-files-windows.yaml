# It takes the API's own address from kube-proxy's kubeconfig, so that it does not depend on Services.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: csi-azurefile-node-windows, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: csi-azurefile-node-windows}
  template:
    metadata:
      labels: {app: csi-azurefile-node-windows}
    spec:
      serviceAccountName: csi-azurefile-node
      priorityClassName: system-node-critical
      hostNetwork: true
      securityContext:
        windowsOptions: {hostProcess: true, runAsUserName: 'NT AUTHORITY\system'}
      nodeSelector: {kubernetes.io/os: windows}
      tolerations: [{operator: Exists}]
      initContainers:
        - name: socket-folder
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/azurefile-csi:v1.35.7-windows-hp
          command: [powershell.exe, -c, 'New-Item -Force -ItemType Directory C:\var\lib\kubelet\plugins\file.csi.azure.com']
      containers:
        - name: azurefile
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/azurefile-csi:v1.35.7-windows-hp
          command: [azurefileplugin.exe]
          args:
            - --endpoint=unix://C:\\var\\lib\\kubelet\\plugins\\file.csi.azure.com\\csi.sock
            - --nodeid=$(KUBE_NODE_NAME)
            - --kubeconfig=/var/lib/kube-proxy/kubeconfig.conf
            - --enable-windows-host-process=true
            - --cloud-config-secret-name=
            - --v=2
          env:
            - {name: KUBE_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          resources: {requests: {cpu: 10m, memory: 40Mi}}
          volumeMounts: [{name: kubeconfig, mountPath: /var/lib/kube-proxy}]
        - name: node-driver-registrar
          image: mcr.microsoft.com/oss/v2/kubernetes-csi/csi-node-driver-registrar:v2.17.0
          command: [csi-node-driver-registrar.exe]
          args:
            - --csi-address=unix://C:\\var\\lib\\kubelet\\plugins\\file.csi.azure.com\\csi.sock
            - --kubelet-registration-path=C:\\var\\lib\\kubelet\\plugins\\file.csi.azure.com\\csi.sock
            - --plugin-registration-path=C:\\var\\lib\\kubelet\\plugins_registry\\
          resources: {requests: {cpu: 30m, memory: 40Mi}}
      volumes: [{name: kubeconfig, configMap: {name: kube-proxy}}]
