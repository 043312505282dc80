#!/bin/sh
# Removes Rancher's agent from this host, then RKE2 or K3s with all its data.
set -eu

root=${RACKWRIGHT_ROOT:-}

fail() {
  printf 'rancher uninstall: FAILED: %s\n' "$1" >&2
  exit 1
}

# Each uninstaller deletes itself, so a missing one has nothing left to do.
run() {
  for prefix in "${CATTLE_AGENT_BIN_PREFIX:-$root/usr/local}" "$root/usr/local" "$root/opt/rancher-system-agent" \
    "$root/opt/rke2" "$root/opt" "$root/usr"; do
    if [ -f "$prefix/bin/$1" ]; then
      echo "rancher uninstall: running $prefix/bin/$1"
      timeout -k 10 900 sh "$prefix/bin/$1" || fail "$prefix/bin/$1 exited with status $?"
    fi
  done
}

main() {
  dir=${CATTLE_AGENT_CONFIG_DIR:-$root/etc/rancher/agent}
  # A cluster can move the agent's credentials. The uninstaller misses them then,
  # and deletes the only record of where they are.
  credentials=$(sed -n 's|^connectionInfoFile: \(/.*/rancher2_connection_info\.json\)$|\1|p' "$dir/config.yaml" 2>/dev/null) || true
  [ -z "$credentials" ] || rm -f "$credentials" || fail "cannot remove $credentials; run this script as root"
  # The agent goes first, or it would put Kubernetes back.
  run rancher-system-agent-uninstall.sh
  if systemctl is-active --quiet rancher-system-agent 2>/dev/null; then
    fail "rancher-system-agent is still running; run this script as root, or remove the agent by hand"
  fi
  run rke2-uninstall.sh
  run k3s-uninstall.sh
  run k3s-agent-uninstall.sh
  # A join that broke off leaves an identity behind, but no uninstaller.
  rm -f "$dir/cattle-id" "$dir/rackwright-join" \
    "${CATTLE_AGENT_VAR_DIR:-$root/var/lib/rancher/agent}/rancher2_connection_info.json" ||
    fail "cannot remove the agent's identity; run this script as root"
  echo "rancher uninstall: done"
}

# Standard input may be this very script, so nothing gets to read it.
{ main; } </dev/null
