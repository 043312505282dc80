# shellcheck shell=sh
# Keeps the ownership mark of a host that is already up, and reports its state.
# Arguments: a verb, then the mark, the boot id, the digest and the description.
# For "join" and "leave", the caller defines the function "job" first.
set -eu
root=${RACKWRIGHT_ROOT:-}
dir=$root/var/lib/rackwright

installed() {
  for path in etc/rancher/agent/cattle-id var/lib/rancher/agent/rancher2_connection_info.json \
    var/lib/rancher/rke2/agent var/lib/rancher/k3s/agent; do
    [ ! -e "$root/$path" ] || return 0
  done
  return 1
}

ours() { grep -sqxF "mark=$1" "$dir/owner" && grep -sqxF "boot=$2" "$dir/owner"; }

# A script outlives a dropped connection, so jobs take turns, and each looks at
# the mark only when its turn has come.
take_turn() {
  [ -e "$dir/owner" ] || return 1
  exec 9<"$dir/owner"
  timeout 3600 flock 9 || {
    echo "could not lock $dir/owner; is flock installed, and has an earlier join or uninstall ended?" >&2
    exit 1
  }
  ours "$@"
}

# Jobs run with the lock's descriptor closed, so that no daemon inherits it.
join() {
  if take_turn "$@" && [ ! -e "$dir/joined" ]; then
    job 9<&-
    : >"$dir/joined"
  fi
}

# The mark is removed last, so that a crash leaves the host ours.
leave() {
  if take_turn "$@"; then
    rm -f "$dir/joined"
    job 9<&-
    rm -f "$dir/owner"
    rmdir "$dir" 2>/dev/null || true
  fi
}

# A hard link cannot replace a file, so of two claims exactly one succeeds.
claim() {
  mkdir -p "$dir"
  printf 'mark=%s\nboot=%s\ndigest=%s\nowner=%s\n' "$@" >"$dir/claim.$$"
  ln "$dir/claim.$$" "$dir/owner" 2>/dev/null || true
  rm -f "$dir/claim.$$"
}

report() {
  echo
  if [ -e "$dir/owner" ]; then
    sed 's/^/rackwright:/' "$dir/owner"
    [ ! -e "$dir/joined" ] || echo rackwright:joined
  fi
  if installed; then echo rackwright:installed; fi
  for program in curl flock systemctl timeout; do
    command -v "$program" >/dev/null || echo "rackwright:lacks=$program"
  done
  ip -o addr show scope global 2>/dev/null | awk '{ sub("/.*", "", $4); print "rackwright:address=" $4 }'
  echo rackwright:end
}

main() {
  verb=$1
  shift
  case $verb in
  claim) installed || claim "$@" ;;
  adopt) [ -e "$dir/owner" ] || { mkdir -p "$dir" && : >"$dir/joined" && claim "$@"; } ;;
  join) join "$@" ;;
  leave) leave "$@" ;;
  esac
  report
}

# Standard input may be this very script, so nothing gets to read it.
{ main "$@"; } </dev/null
