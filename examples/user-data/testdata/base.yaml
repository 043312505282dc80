#cloud-config
timezone: UTC
packages:
  - curl
write_files:
  - path: /etc/motd
    permissions: "0644"
    content: |
      Velkommen til Tromsø
runcmd:
  - echo base
