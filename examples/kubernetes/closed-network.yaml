# Machines that reach the outside only through a proxy and mirrors. Add `trustBundle` if those have a private CA.
apiVersion: touchpaper/v1
distribution: kubernetes
name: closed
region: centralus
controlPlane:
  count: 1
pools:
  - name: general
    count: 2
proxy:
  url: http://proxy.example.com:3128
  noProxy: [.example.com]
mirrors:
  downloads:
    dl.k8s.io: https://files.example.com/kubernetes
    github.com: https://files.example.com/github
  images:
    registry.k8s.io: https://registry.example.com/kubernetes
    mcr.microsoft.com: https://registry.example.com/microsoft
    ghcr.io: https://registry.example.com/github
  packages: http://apt.example.com/ubuntu
