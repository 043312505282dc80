# Fifteen MAAS machines join the custom cluster "prod", which exists in Rancher.
# The provider reads MAAS_API_URL, MAAS_API_KEY, RANCHER_URL and RANCHER_TOKEN_KEY.

terraform {
  required_providers {
    rackwright = { source = "example.com/rackwright/rackwright" }
  }
}

variable "allow_last_etcd" {
  description = "Apply with true before a destroy, which loses the cluster's data."
  default     = false
}

resource "rackwright_rke2_node" "server" {
  count = 3

  cluster         = "prod"
  name            = "server${count.index + 1}"
  roles           = ["etcd", "controlplane"]
  machine         = { tags = ["rke2"] }
  allow_last_etcd = var.allow_last_etcd
}

resource "rackwright_rke2_node" "worker" {
  count = 12

  cluster = "prod"
  name    = "worker${count.index + 1}"
  roles   = ["worker"]
  machine = { tags = ["rke2"] }
  labels  = { tier = "general" }

  # Workers must leave while the servers can still drain them.
  depends_on = [rackwright_rke2_node.server]
}

output "workers" {
  value = { for node in rackwright_rke2_node.worker : node.name => node.hostname }
}
