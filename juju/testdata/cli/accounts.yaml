controllers:
  k8s:
    user: admin
    password: 0012345678901234e5
    last-known-access: superuser
  metal:
    user: admin
  jaas:
    user: al@example.com
    access-token: made-up-session-token
