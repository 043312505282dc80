resource "rackwright_cluster_bridge" "net" {
  name               = "stored0"
  scope              = "team"
  description        = "A stored bridge"
  config             = { "bridge.mtu" = 1400 }
  secret_config      = {}
  member_config      = { m1 = { "bridge.external_interfaces" = "spare1" } }
  ipv4_range         = "10.202.0.0/25"
  ipv4_prefix_length = 25
  adopt              = false
  timeouts           = { create = "3m", update = "2m", delete = "1m" }
}
