package main

import (
	"os"
	"strings"
	"testing"
)

func TestCombinesFilesInOrder(t *testing.T) {
	var stdout, stderr strings.Builder
	args := []string{"testdata/base.yaml", os.DevNull, "testdata/web.yaml", "testdata/start.sh"}
	if err := run(t.Context(), args, &stdout, &stderr); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"MIME-Version: 1.0\n", "timezone: Europe/Oslo\npackages:\n  - curl\n  - nginx\n", "enable --now nginx\n"} {
		if !strings.Contains(stdout.String(), want) {
			t.Errorf("the output lacks %q:\n%s", want, &stdout)
		}
	}
	if !strings.Contains(stderr.String(), os.DevNull+" is empty") {
		t.Errorf("no warning of the empty file: %q", &stderr)
	}
}

func TestGzip(t *testing.T) {
	var stdout, stderr strings.Builder
	if err := run(t.Context(), []string{"-gzip", "testdata/base.yaml"}, &stdout, &stderr); err != nil || !strings.HasPrefix(stdout.String(), "\x1f\x8b") {
		t.Fatalf("got %q, %v", &stdout, err)
	}
}

func TestFailsPlainlyAndWritesNothing(t *testing.T) {
	for want, args := range map[string][]string{
		"name at least one file":   nil,
		"nothing to combine":       {os.DevNull},
		"missing.yaml: ":           {"testdata/base.yaml", "missing.yaml"},
		"main.go: cloudinit: pars": {"missing.yaml", "main.go"},
		"cannot take gzip":         {"-platform", "incus", "-gzip", "testdata/base.yaml"},
	} {
		var stdout, stderr strings.Builder
		if err := run(t.Context(), args, &stdout, &stderr); err == nil || !strings.Contains(err.Error(), want) || stdout.Len() > 0 {
			t.Errorf("%q: got %v and output %q, want %q", args, err, &stdout, want)
		}
	}
}
