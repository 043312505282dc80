#!/usr/bin/env bash
# golangci-lint on every module, tests included, and shellcheck on the CI scripts.
. .ci/lib.sh

go_tool github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
apt_install shellcheck
for module in $(modules); do
  (cd "$module" && golangci-lint run ./...)
done
shellcheck -x .ci/run .ci/lib.sh .ci/steps/*.sh
