controllers:
  k8s:
    uuid: 0b7a2c5e-1d34-4f6a-8b9c-7e5d3a1f2c40
    api-endpoints: ['192.0.2.10:17070']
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
    cloud: microk8s
    type: kubernetes
    agent-version: 3.6.14
    controller-machine-count: 1
    proxy-config:
      config:
        api-host: https://192.0.2.1:16443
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
        namespace: controller-k8s
        remote-port: "17070"
        service: controller-service
        service-account-token: made-up-proxy-token
      type: kubernetes-port-forward
  metal:
    uuid: 5c1e9d70-8a2b-4c3d-9e4f-6a7b8c9d0e1f
    api-endpoints: ['192.0.2.20:17070', '[2001:db8::20]:17070']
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
    cloud: maas
  jaas:
    uuid: 7d2f0e81-9b3c-4d4e-8f50-7b8c9d0e1f20
    api-endpoints: ['jaas.example.com:443']
    ca-cert: ""
    public-hostname: jaas.example.com
    oidc-login: true
current-controller: k8s
