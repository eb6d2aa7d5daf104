# A cluster on a stamp of Azure Stack Hub. For a real one, add `subscription` and your own `identity`.
apiVersion: touchpaper/v1
distribution: kubernetes
name: stamp
cloud: AzureStackCloud
armEndpoint: https://management.local.azurestack.external
region: local
controlPlane:
  count: 3
pools:
  - name: general
    count: 2
