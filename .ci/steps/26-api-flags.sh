#!/usr/bin/env bash
# The examples must still take every flag in the stored baseline.
# At a release, run this step with UPDATE_API=1 to take the additions in.
. .ci/lib.sh

export LC_ALL=C
baseline=.ci/flags-baseline.txt
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for dir in examples/*/; do
  example=$(basename "$dir")
  [[ $example != terraform-provider ]] || continue # its interface is its schema
  go build -C "$dir" -o "$work/example" .
  { "$work/example" -h 2>&1 || true; } | awk -v example="$example" '/^  -/ { print example, $1, (NF > 1 ? "VALUE" : "-") }'
done | sort >"$work/flags"

lost=$(comm -23 "$baseline" "$work/flags")
if [[ -n $lost ]]; then
  printf 'These released flags are gone, or have gained or lost their value:\n%s\n' "$lost" >&2
  exit 1
fi
if [[ -n ${UPDATE_API:-} ]]; then cp "$work/flags" "$baseline"; fi
