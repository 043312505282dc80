#!/usr/bin/env bash
# The type check: every module builds, is vetted and has a tidy go.mod.
. .ci/lib.sh

for module in $(modules); do
  (cd "$module" && go build -o /dev/null ./... && go vet ./... && go mod tidy -diff)
done
