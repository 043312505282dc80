# shellcheck shell=sh
# Keeps the ownership mark of a host that is already up, and reports its state.
# Arguments: a verb, then the mark, the boot id, the digest and the description.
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

ours() { grep -qxF "mark=$1" "$dir/owner" 2>/dev/null; }

# A hard link cannot replace a file, so of two claims exactly one succeeds.
claim() {
  mkdir -p "$dir"
  printf 'mark=%s\nboot=%s\ndigest=%s\nowner=%s\n' "$@" >"$dir/claim.$$"
  ln "$dir/claim.$$" "$dir/owner" 2>/dev/null || true
  rm -f "$dir/claim.$$"
}

report() {
  if [ -e "$dir/owner" ]; then
    sed 's/^/rackwright:/' "$dir/owner"
    [ ! -e "$dir/joined" ] || echo rackwright:joined
  fi
  if installed; then echo rackwright:installed; fi
  ip -o addr show scope global 2>/dev/null | awk '{ sub("/.*", "", $4); print "rackwright:address=" $4 }'
  echo rackwright:end
}

main() {
  verb=$1
  shift
  echo
  case $verb in
  claim) installed || claim "$@" ;;
  adopt) [ -e "$dir/owner" ] || { mkdir -p "$dir" && : >"$dir/joined" && claim "$@"; } ;;
  joined) if ours "$1"; then : >"$dir/joined"; fi ;;
  leaving) if ours "$1"; then rm -f "$dir/joined"; fi ;;
  unmark) if ours "$1"; then rm -f "$dir/owner" && { rmdir "$dir" 2>/dev/null || true; }; fi ;;
  esac
  report
}

# Standard input may be this very script, so nothing gets to read it.
{ main "$@"; } </dev/null
