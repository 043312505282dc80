k8s:
  details:
    controller-uuid: 0b7a2c5e-1d34-4f6a-8b9c-7e5d3a1f2c40
    api-endpoints: ['192.0.2.10:17070']
    cloud: microk8s
    agent-version: 3.6.14
    ca-cert: |
      -----BEGIN CERTIFICATE-----
      MIIBfDCCASGgAwIBAgIUXCTJ0Nqv+gc70DP+5RkHCWBABpcwCgYIKoZIzj0EAwIw
      EjEQMA4GA1UEAwwHanVqdS1jYTAgFw0yNjEyMjUwNDE0MzRaGA8yMTA5MDIxMzA0
      MTQzNFowEjEQMA4GA1UEAwwHanVqdS1jYTBZMBMGByqGSM49AgEGCCqGSM49AwEH
      A0IABFBrXam+eopYhLFkMsclsunhhQcseQyHsQgzk57StGyFx79nsvHsURXhYwaO
      WRUzQDzeLAibvA67EriBO16s9fKjUzBRMB0GA1UdDgQWBBQdPdZPzeWKp5v6di76
      2t58o0Eu+zAfBgNVHSMEGDAWgBQdPdZPzeWKp5v6di762t58o0Eu+zAPBgNVHRMB
      Af8EBTADAQH/MAoGCCqGSM49BAMCA0kAMEYCIQDIKbec5eRwLoNKY0/m4Dj9LMXw
      S7P66i93vO93MIOIbgIhAO11iPnt8M/EacDKXa6IC0wX5AAa9b59alIWMJkFDqT7
      -----END CERTIFICATE-----
  models:
    web:
      model-uuid: 11111111-2222-4333-8444-555555555555
  current-model: admin/web
  account:
    user: admin
    access: superuser
    password: "0012345678901234e5"
