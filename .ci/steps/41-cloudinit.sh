#!/usr/bin/env bash
# User data and Rancher's boot configuration against real cloud-init's parser
# and shellcheck, then a short fuzz of the readers. Nothing is booted.
. .ci/lib.sh

apt_install cloud-init shellcheck
require_labs

go test -count=1 ./cloudinit ./examples/user-data
go test -count=1 -run '^TestInstall' ./rancher
go test -run '^$' -fuzz '^FuzzParse$' -fuzztime 20000x -fuzzminimizetime 100x ./cloudinit
go test -run '^$' -fuzz '^FuzzUnmarshal$' -fuzztime 20000x -fuzzminimizetime 100x ./internal/yamldoc
