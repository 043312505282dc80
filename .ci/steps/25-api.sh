#!/usr/bin/env bash
# The exported API must still serve all code written against the stored baseline.
# At a release, run this step with UPDATE_API=1 to take the additions in.
. .ci/lib.sh

go_tool golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5
apt_install zip
baseline=.ci/api-baseline.zip
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

GOFLAGS="$(go env GOFLAGS) -trimpath" apidiff -m -w "$work/api.zip" "$(go list -m)"
zip -q -d "$work/api.zip" '*/internal/*' '*/examples/*'
broken=$(apidiff -m -incompatible "$baseline" "$work/api.zip")
if [[ -n $broken ]]; then
  printf 'These changes break programs written against the released API:\n%s\n' "$broken" >&2
  exit 1
fi
if [[ -n ${UPDATE_API:-} ]]; then cp "$work/api.zip" "$baseline"; fi
