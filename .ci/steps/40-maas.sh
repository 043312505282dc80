#!/usr/bin/env bash
# The MAAS client on a real user's machine record, and one run of its benchmark to keep that working.
. .ci/lib.sh

require_labs
go test -count=1 ./maas/... ./examples/maas-inventory
go test -run '^$' -bench List10000 -benchtime 1x ./maas
