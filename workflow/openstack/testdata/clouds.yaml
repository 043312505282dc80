clouds:
  openstack:
    auth:
      auth_url: https://keystone.example.com:5000
      username: "ops"
      project_id: 0f6b3c1d9a7e4b52a1c8d2e3f4a5b6c7
      project_name: "platform"
      user_domain_name: "Default"
    regions:
      - north
      - name: south
        values:
          interface: internal
    interface: "public"
    identity_api_version: 3
