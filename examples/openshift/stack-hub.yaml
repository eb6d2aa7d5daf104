# OpenShift on a stamp of Azure Stack Hub. For a real one, upload the image, and pass your own `--bundle`.
apiVersion: v1
baseDomain: example.com
metadata:
  name: stamp
platform:
  azure:
    cloudName: AzureStackCloud
    armEndpoint: https://management.local.azurestack.external
    region: local
    baseDomainResourceGroupName: dns
    clusterOSImage: https://images.blob.local.azurestack.external/vhds/rhcos.vhd
pullSecret: '{"auths":{"quay.io":{"auth":"ZXhhbXBsZTpub3QtYS1wYXNzd29yZA=="}}}'
sshKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPcgAWPiyzY2L996d/iUWvWkH1NQpUgDb2Bh7pqeUdiD demo@example.com
