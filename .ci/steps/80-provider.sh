#!/usr/bin/env bash
# The example provider under real OpenTofu: nodes on the fake MAAS and Rancher,
# bridges on a real Incus cluster. The tests start and stop their own lab.
. .ci/lib.sh

require_labs
[[ -x $TOOLS/tofu/bin/tofu ]] || micromamba create -q -y -p "$TOOLS/tofu" --override-channels -c conda-forge 'opentofu=1.11'
internal/labs/incus-lab install

cd examples/terraform-provider
PATH=$TOOLS/tofu/bin:$PATH go test -count=1 ./...
