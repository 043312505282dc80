#!/usr/bin/env bash
# The OpenStack workflows, their fault sweep and their example, on real Keystone, Neutron, Glance and Nova.
. .ci/lib.sh

require_labs
lab=$PWD/internal/labs/openstack-lab
work=$(mktemp -d)
export RACKWRIGHT_OPENSTACK_LAB=$work/lab

finish() {
  local status=$?
  [[ ! -d $RACKWRIGHT_OPENSTACK_LAB ]] || "$lab" down "$RACKWRIGHT_OPENSTACK_LAB"
  if ((status == 0)); then rm -rf "$work"; else echo "the lab's logs are in $RACKWRIGHT_OPENSTACK_LAB/log" >&2; fi
}
trap finish EXIT

go test -run '^$' -fuzz '^FuzzParseRC$' -fuzztime 20000x -fuzzminimizetime 100x ./workflow/openstack

# The lab's network namespace has no route out, so the tests are built outside it.
go test -c -o "$work/" ./workflow/openstack ./examples/rancher-on-openstack
"$lab" install
"$lab" up "$RACKWRIGHT_OPENSTACK_LAB"

# in_lab PACKAGE FLAG...: prints each test's outcome and what it logged.
in_lab() {
  (cd "$1" && "$lab" exec "$RACKWRIGHT_OPENSTACK_LAB" "$work/${1##*/}.test" -test.v -test.parallel 3 -test.timeout 0 "${@:2}") |
    grep -Ev '^=== |^ {8,}--- PASS'
}

in_lab workflow/openstack -test.skip Sweep -test.timeout 20m
in_lab examples/rancher-on-openstack -test.timeout 10m
in_lab workflow/openstack -test.run Sweep # all cases on the model, and the chosen ones on the lab
