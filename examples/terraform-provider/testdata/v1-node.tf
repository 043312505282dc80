resource "rackwright_rke2_node" "w" {
  cluster = "prod"
  name    = "worker1"
  roles   = ["worker"]
  machine = {
    any            = false
    system_id      = "big001"
    hostname       = "big"
    mac            = "52:54:00:AB:CD:01"
    tags           = ["nvme"]
    zone           = "default"
    pool           = "default"
    min_cores      = 8
    min_memory_mib = 4096
  }
  series          = "noble"
  user_data       = "#cloud-config\npackages: [htop]\n"
  labels          = { tier = "web" }
  taints          = ["gpu:NoSchedule"]
  wait_for        = "ready"
  skip_drain      = false
  allow_last_etcd = false
  timeouts        = { create = "30m", update = "20m", delete = "10m" }
}
