#!/usr/bin/env bash
# Juju: every frame against the facade schemas, Canonical's JavaScript client
# against the fake, a real kube-apiserver, and Kubernetes' own port-forward server.
# The tests start and stop their own lab.
. .ci/lib.sh

require_labs
apt_install curl openssl python3
internal/labs/kube-lab install

export RACKWRIGHT_JUJULIB_DIR=$TOOLS/jujulib
mkdir -p "$RACKWRIGHT_JUJULIB_DIR"
cp juju/jujutest/testdata/jujulib/{package.json,package-lock.json,status.js} "$RACKWRIGHT_JUJULIB_DIR"
(cd "$RACKWRIGHT_JUJULIB_DIR" && npm ci --ignore-scripts --no-audit --no-fund)

go test -count=1 ./juju/...
go test -count=3 -race -run '^TestStress' ./juju
(cd examples/juju-expose && go test -count=1 ./...)
