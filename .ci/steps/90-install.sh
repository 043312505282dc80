#!/usr/bin/env bash
# Installs the committed SDK as a user would, from a git URL and from a module
# zip, and runs the README's program. Then builds for other systems without cgo.
. .ci/lib.sh

module=$(go list -m)
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
go mod download
dependencies=file://$(go env GOMODCACHE)/cache/download

git init -q --bare -b main "$work/sdk.git"
git -C "$work/sdk.git" fetch -q --update-shallow "$PWD" HEAD:refs/heads/main
awk '/^```go$/ { inside = 1; next } inside && /^```$/ { exit } inside' README.md >"$work/main.go"

# try NAME VERSION: a new module, with an empty module cache, gets the SDK and runs the program.
try() (
  mkdir "$work/$1" && cd "$work/$1" && cp ../main.go .
  GOFLAGS="$(go env GOFLAGS) -trimpath"
  export GOMODCACHE=$work/$1-cache GOSUMDB=off GOFLAGS
  go mod init scratch
  go get "$module@$2"
  go get .
  go run . | tee output
  grep -q 'is Ready' output
)

GOPROXY=$dependencies GOPRIVATE=$module GIT_CONFIG_COUNT=1 \
  GIT_CONFIG_KEY_0="url.file://$work/sdk.git.insteadOf" GIT_CONFIG_VALUE_0="https://$module" try git main

# The first install made the module's canonical zip; the second gets only that.
mkdir -p "$work/proxy/$module"
cp -r "$work/git-cache/cache/download/$module/@v" "$work/proxy/$module/"
version=$(awk -v module="$module" '{ for (i = 1; i < NF; i++) if ($i == module) print $(i + 1) }' "$work/git/go.mod")
GOPROXY=file://$work/proxy,$dependencies GOPRIVATE='' GOVCS='*:off' try zip "$version"

for system in linux darwin windows; do
  CGO_ENABLED=0 GOOS=$system go build ./...
done
