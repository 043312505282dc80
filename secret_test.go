package rackwright_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/rackwright/rackwright"
)

func TestSecretStaysRedacted(t *testing.T) {
	secret := rackwright.NewSecret("hunter2")
	holder := struct {
		Exported   rackwright.Secret
		unexported rackwright.Secret
		Pointer    *rackwright.Secret
	}{secret, secret, &secret}

	var out bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d", "%p"} {
		fmt.Fprintf(&out, verb+" "+verb+"\n", secret, holder)
	}
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "secret", secret, "holder", holder)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "secret", secret, "holder", holder)
	if text := out.String(); strings.Contains(text, "hunter2") || strings.Contains(text, fmt.Sprintf("%x", "hunter2")) {
		t.Errorf("the secret was printed:\n%s", text)
	}
}

func TestSecretsCompareByText(t *testing.T) {
	if rackwright.NewSecret("a"+strings.ToLower("B")) != rackwright.NewSecret("ab") {
		t.Error("equal texts give unequal secrets")
	}
	if rackwright.NewSecret("a").Equal(rackwright.NewSecret("b")) {
		t.Error("different texts give equal secrets")
	}
	if empty := rackwright.NewSecret(""); !empty.IsZero() || empty.Reveal() != "" || empty.String() != "" {
		t.Error("the empty secret is not the zero value")
	}
}

func TestSecretIsReadFromJSONButNotFromItsOwnOutput(t *testing.T) {
	var secret rackwright.Secret
	if err := json.Unmarshal([]byte(`"hunter2"`), &secret); err != nil || secret.Reveal() != "hunter2" {
		t.Fatalf("got %q, %v", secret.Reveal(), err)
	}
	saved, err := json.Marshal(secret)
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(saved, &secret); !errors.Is(err, rackwright.ErrInvalid) {
		t.Errorf("reading %s back gave %v, want invalid", saved, err)
	}
}
