#!/bin/sh
# Stands in for Rancher's installer: it registers the host and installs nothing.
set -eu

fatal() {
  echo "[FATAL] $1" >&2
  exit 1
}

[ -n "${RACKWRIGHT_ROOT:-}" ] || fatal "set RACKWRIGHT_ROOT to a scratch directory; the fake's installer writes only there"
config=$RACKWRIGHT_ROOT/etc/rancher/agent
state=$RACKWRIGHT_ROOT/var/lib/rancher/agent
etcd=false control=false worker=false name='' address='' internal='' labels='' taints=''
while [ $# -gt 0 ]; do
  case $1 in
  --etcd) etcd=true ;;
  --controlplane) control=true ;;
  --worker) worker=true ;;
  --server) CATTLE_SERVER=$2 && shift ;;
  --token) CATTLE_TOKEN=$2 && shift ;;
  --ca-checksum) CATTLE_CA_CHECKSUM=$2 && shift ;;
  --node-name) name=$2 && shift ;;
  --address) address=$2 && shift ;;
  --internal-address) internal=$2 && shift ;;
  --label) labels=${labels:+$labels,}$2 && shift ;;
  --taint | --taints) taints=${taints:+$taints,}$2 && shift ;;
  *) fatal "unknown argument $1" ;;
  esac
  shift
done

mkdir -p "$config" "$state"
if [ -n "${CATTLE_CA_CHECKSUM:-}" ]; then
  curl -fsS --insecure -o "$state/ca.pem" "$CATTLE_SERVER/cacerts"
  [ "$(sha256sum <"$state/ca.pem")" = "$CATTLE_CA_CHECKSUM  -" ] || fatal "the CA does not match its checksum"
  set -- --cacert "$state/ca.pem"
fi
if [ -z "${CATTLE_ID:-}" ]; then
  [ -s "$config/cattle-id" ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"$config/cattle-id"
  CATTLE_ID=$(cat "$config/cattle-id")
fi

# Like the real installer, this keeps trying when Rancher refuses.
until printf 'Authorization: Bearer %s\n' "$CATTLE_TOKEN" | curl -fsS "$@" -H @- -H "X-Cattle-Id: $CATTLE_ID" \
  -H "X-Cattle-Role-Etcd: $etcd" -H "X-Cattle-Role-Control-Plane: $control" -H "X-Cattle-Role-Worker: $worker" \
  -H "X-Cattle-Node-Name: $name" -H "X-Cattle-Address: $address" -H "X-Cattle-Internal-Address: $internal" \
  -H "X-Cattle-Labels: $labels" -H "X-Cattle-Taints: $taints" \
  -o "$state/rancher2_connection_info.json" "$CATTLE_SERVER/v3/connect/agent"; do
  sleep 1
done

mkdir -p "$RACKWRIGHT_ROOT/usr/local/bin"
cat >"$RACKWRIGHT_ROOT/usr/local/bin/rancher-system-agent-uninstall.sh" <<'UNINSTALL'
#!/bin/sh
rm -rf "${RACKWRIGHT_ROOT:?}/etc/rancher/agent" "$RACKWRIGHT_ROOT/var/lib/rancher/agent" "$0"
UNINSTALL
