join_fail() {
  printf 'rancher join: FAILED: %s\n' "$1" >&2
  exit 1
}

# Uptime, because the wall clock often jumps during a first boot.
join_now() { cut -d . -f 1 /proc/uptime; }

# Sets join_left to the seconds that remain, and fails if there are none.
join_has_time() {
  join_left=$((join_deadline - $(join_now)))
  [ "$join_left" -gt 0 ]
}

join_pause() { join_has_time && sleep $((join_left < 5 ? 1 : 5)); }

# Rancher would answer a host that has joined with its old machine.
join_check_host() {
  for join_program in curl timeout systemctl ${join_subnet:+ip}; do
    command -v "$join_program" >/dev/null || join_fail "this host lacks the program $join_program"
  done
  join_dir=${CATTLE_AGENT_CONFIG_DIR:-${RACKWRIGHT_ROOT:-}/etc/rancher/agent}
  for join_state in "${CATTLE_AGENT_VAR_DIR:-${RACKWRIGHT_ROOT:-}/var/lib/rancher/agent}" "$join_dir/var"; do
    if [ -e "$join_state/rancher2_connection_info.json" ] &&
      [ "$(cat "$join_dir/rackwright-join" 2>/dev/null)" != "$join_identity" ]; then
      join_fail "this host has already joined Rancher as another node; remove that node, then uninstall the agent"
    fi
  done
}

join_find_address() {
  while :; do
    join_address=$(ip -o addr show to "$join_subnet" |
      awk '!/ (secondary|temporary|tentative|deprecated) / { sub("/.*", "", $4); print $4; exit }')
    [ -z "$join_address" ] || return 0
    join_pause || join_fail "this host has no address in $join_subnet"
  done
}

join_fetch() {
  join_has_time && curl -q -fsS --proto =https --connect-timeout 20 --max-time $((join_left < 120 ? join_left : 120)) \
    -o "$join_work/installer" "$@" "$CATTLE_SERVER/system-agent-install.sh"
}

join_fetch_verified() {
  if [ -n "$join_ca" ]; then
    printf '%s\n' "$join_ca" >"$join_work/ca.pem"
    join_fetch --cacert "$join_work/ca.pem" && return
    [ "$join_strict" = false ] || return 1
  fi
  join_fetch
}

join_download() {
  until join_fetch_verified; do
    join_pause || join_fail "could not download the installer from $CATTLE_SERVER within $join_timeout s"
  done
  [ "$(head -c 2 "$join_work/installer")" = '#!' ] ||
    join_fail "$CATTLE_SERVER sent something other than the installer; check Rancher's server-url and any proxy"
}

# The installer stores only an ID that it made itself.
join_remember() {
  mkdir -p "$join_dir" &&
    (umask 077 && printf '%s\n' "$join_identity" >"$join_dir/rackwright-join") &&
    { [ -z "$CATTLE_ID" ] || (umask 077 && printf '%s\n' "$CATTLE_ID" >"$join_dir/cattle-id"); }
}

# Alone, the installer retries for hours, and exits 0 even if the agent does not start.
join_install() {
  join_has_time || join_left=1
  join_status=0
  (
    unset DEBUG # it would trace the token
    export CATTLE_SERVER CATTLE_TOKEN CATTLE_CA_CHECKSUM CATTLE_ID
    exec timeout -k 10 "$join_left" sh "$join_work/installer" "$@"
  ) || join_status=$?
  case $join_status in
  0) ;;
  124 | 137 | 143) join_fail "the installer did not finish within $join_timeout s; Rancher is out of reach or refuses the token" ;;
  *) join_fail "the installer exited with status $join_status" ;;
  esac
  until systemctl is-active --quiet rancher-system-agent; do
    join_pause || join_fail "rancher-system-agent is not running; see journalctl -u rancher-system-agent"
  done
}

join_main() {
  join_deadline=$(($(join_now) + join_timeout + 1))
  join_check_host
  join_work=$(mktemp -d)
  trap 'rm -rf "$join_work"' EXIT
  trap 'join_fail interrupted' HUP INT TERM
  if [ -n "$join_subnet" ]; then
    join_find_address
    set -- "$@" --internal-address "$join_address"
  fi
  join_download
  join_remember || join_fail "cannot write to $join_dir; run this script as root"
  join_install "$@"
  echo "rancher join: the agent is running"
}

# Standard input may be this very script, so nothing gets to read it.
{ join_main "$@"; } </dev/null
