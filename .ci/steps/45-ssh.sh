#!/usr/bin/env bash
# Joins a running host through a real sshd, which each test starts and stops.
. .ci/lib.sh

apt_install openssh-server openssh-client sudo curl python3 shellcheck
require_labs
shellcheck workflow/running_host.sh internal/labs/sshd-lab
go test -count=1 -run 'TestSSH|TestRunningHost' ./workflow
