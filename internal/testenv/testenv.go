// Package testenv finds what tests need beyond Go: labs, programs and upstream
// data. A test skips when one is missing, unless RACKWRIGHT_REQUIRE_LABS is
// set, as .ci/run does; then it fails.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Missing skips or fails the test for want of something.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("RACKWRIGHT_REQUIRE_LABS") != "" {
		t.Fatalf("required but missing: %s", what)
	}
	t.Skipf("needs %s; .ci/run provides it", what)
}

// Var returns an environment variable that the test cannot run without.
func Var(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		Missing(t, "$"+name)
	}
	return value
}

// Program returns the path of a program that the test cannot run without.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "the program "+name)
	}
	return path
}

// Upstream returns a path under the directory of other projects' data files.
func Upstream(t testing.TB, elements ...string) string {
	t.Helper()
	return filepath.Join(append([]string{Var(t, "RACKWRIGHT_UPSTREAM_DIR")}, elements...)...)
}

// Root returns the directory of the root module.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Lab returns the path of a script in internal/labs. Labs run only on request,
// so that the plain test command stays quick and needs no root.
func Lab(t testing.TB, script string) string {
	t.Helper()
	Var(t, "RACKWRIGHT_LABS")
	return filepath.Join(Root(), "internal", "labs", script)
}
