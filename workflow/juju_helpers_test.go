package workflow_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rackwright/rackwright/juju/jujutest"
	"github.com/rackwright/rackwright/workflow"
)

func jujuMust[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func jujuErr[T any](_ T, err error) error { return err }

func jujuEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func jujuFails(t *testing.T, err, kind error, parts ...string) workflow.Error {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q lacks %q", err, part)
		}
	}
	if failure, ok := errors.AsType[*workflow.Error](err); ok {
		return *failure
	}
	return workflow.Error{}
}

func jujuSteps(steps []workflow.Step) (names []string) {
	for _, step := range steps {
		names = append(names, step.Name)
	}
	return names
}

// jujuNoWrites checks the log since it was last cleared.
func jujuNoWrites(t *testing.T, requests []jujutest.Request) {
	t.Helper()
	for _, request := range requests {
		if request.Write {
			t.Errorf("wrote: %v", request)
		}
	}
}
