#!/usr/bin/env bash
# The Rancher client against a real kube-apiserver with Rancher's CRDs, and its
# scripts under real shells. The tests start and stop their own labs.
. .ci/lib.sh

require_labs
apt_install busybox-static curl iproute2 openssl python3 shellcheck
internal/labs/kube-lab install
go test -count=1 -run '^Test(Lab|Shell|Scripts)' ./rancher
