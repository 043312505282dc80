package input_test

import (
	"errors"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

func TestValue(t *testing.T) {
	for raw, want := range map[string]string{
		" key\r\n": "key", `"key"`: "key", "' key '\n": "key", "\ufeff“key”": "key", `"`: `"`, `"key'`: `"key'`,
	} {
		if got := input.Value(raw); got != want {
			t.Errorf("Value(%q) = %q, want %q", raw, got, want)
		}
	}
}

func TestText(t *testing.T) {
	for _, file := range []string{"é\n", "\ufeffé\r\n", "\xff\xfe\xe9\x00\r\x00\n\x00", "\xfe\xff\x00\xe9\x00\n"} {
		if got := string(input.Text([]byte(file))); got != "é\n" {
			t.Errorf("Text(%q) = %q", file, got)
		}
	}
}

func TestPEM(t *testing.T) {
	const want = "-----BEGIN X-----\nAAAA\n-----END X-----\n"
	for _, raw := range []string{
		want,
		`"-----BEGIN X-----\nAAAA\n-----END X-----\n"`,
		`-----BEGIN X-----\r\nAAAA\r\n-----END X-----`,
		"\n  -----BEGIN X-----\r\n  AAAA \r\n\r\n  -----END X-----",
	} {
		if got := input.PEM(raw); got != want {
			t.Errorf("PEM(%q) = %q", raw, got)
		}
	}
}

func TestClosest(t *testing.T) {
	for word, want := range map[string]string{"wroker": "worker", "ETCD": "etcd", "database": "", "x": ""} {
		if got := input.Closest(word, []string{"etcd", "worker", "workers"}); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
}

func TestProblemsNest(t *testing.T) {
	var inner, outer input.Problems
	if err := inner.Err("", ""); err != nil {
		t.Fatalf("no problem gave %v", err)
	}
	inner.Addf("MAC", "is %d digits short", 2)
	outer.Add("Select", inner.Err("maas", "validate"))
	outer.Add("Name", errors.New("is empty"))
	outer.Add("Fine", nil)
	err := outer.Err("workflow", "validate")
	const want = "workflow: validate: invalid input: Select.MAC: is 2 digits short; Name: is empty"
	if !errors.Is(err, rackwright.ErrInvalid) || err.Error() != want {
		t.Errorf("got %v", err)
	}
}
