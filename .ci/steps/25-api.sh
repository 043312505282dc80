#!/usr/bin/env bash
# The exported API must still serve all code written against the stored baseline.
# At a release, run this step with UPDATE_API=1 to take the additions in.
. .ci/lib.sh

go_tool golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5
module=$(go list -m)
baseline=.ci/api-baseline.gz
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

GOFLAGS="$(go env GOFLAGS) -trimpath" apidiff -m -w "$work/new" "$module"
gunzip -c "$baseline" >"$work/old"
broken=$(apidiff -m -incompatible "$work/old" "$work/new" 2> >(grep -v '^Ignoring internal package' >&2))
if [[ -n $broken ]]; then
  printf 'These changes break programs written against the released API:\n%s\n' "$broken" >&2
  exit 1
fi
if [[ -n ${UPDATE_API:-} ]]; then gzip -9n <"$work/new" >"$baseline"; fi
