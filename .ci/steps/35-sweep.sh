#!/usr/bin/env bash
# Every case of the fault sweeps that run on the fakes. OpenStack's run in its own step.
. .ci/lib.sh

log=$(mktemp)
trap 'rm -f "$log"' EXIT
mapfile -t packages < <(go list ./... | grep -v openstack)
if ! RACKWRIGHT_SWEEP=all go test -count=1 -timeout 30m -v -run Sweep "${packages[@]}" >"$log"; then
  grep -Ev '^(=== | *--- PASS)' "$log" | tail -n 200
  exit 1
fi
awk '/fault sweep:/ { sweeps++; for (i = 1; i < NF; i++) if ($(i + 1) == "cases") cases += $i }
  END { print "fault sweep: " cases " cases ran, in " sweeps " scenarios"; exit !cases }' "$log"
