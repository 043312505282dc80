# shellcheck shell=bash
# Sourced by every step, from the repository's root.
set -euo pipefail

TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/rackwright-ci
export PATH=$TOOLS/bin:$PATH:/usr/sbin:/sbin

# apt_install PACKAGE...: installs those that are missing.
apt_install() {
  [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed) == "$#" ]] && return
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends -o DPkg::Lock::Timeout=900 install "$@"
}

# go_tool PACKAGE@VERSION: puts a pinned Go program on the PATH.
go_tool() { GOBIN=$TOOLS/bin go install "$1"; }

# require_labs: from here on, a test that lacks its lab or data fails instead of
# skipping, and a fault sweep runs every case.
require_labs() {
  RACKWRIGHT_UPSTREAM_DIR=$(realpath -e "${RACKWRIGHT_UPSTREAM_DIR:-../shared/upstream}")
  export RACKWRIGHT_UPSTREAM_DIR RACKWRIGHT_LABS=1 RACKWRIGHT_REQUIRE_LABS=1 RACKWRIGHT_SWEEP=all
}

# modules: the directory of every Go module.
modules() { git ls-files '*go.mod' | grep -v testdata/ | xargs -n1 dirname; }
