#!/usr/bin/env bash
# The Incus client and the bridge workflows on real clusters, which each test starts and ends itself.
. .ci/lib.sh

for program in /usr/libexec/incus/incusd incus busybox dnsmasq nft; do
  command -v "$program" >/dev/null || internal/labs/incus-lab install
done
require_labs
go test -count=1 -run 'OnRealIncus' ./incus
go test -count=1 -timeout 20m -run 'OnRealIncus|TestClusterBridgeWithoutACluster' -bench ClusterBridgeBesideCLI -benchtime 1x ./workflow
