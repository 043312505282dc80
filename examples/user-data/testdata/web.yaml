#cloud-config
timezone: Europe/Oslo
packages: [nginx]
