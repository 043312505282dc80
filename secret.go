package rackwright

import (
	"fmt"
	"io"
	"log/slog"
	"unique"
)

const redacted = "[redacted]"

// Secret is text that stays redacted in fmt, slog, JSON and YAML. The zero
// value is the empty secret, and secrets can be compared with ==.
type Secret struct {
	// A handle is a pointer, so fmt shows only an address when it reaches a
	// Secret through an unexported field, where it cannot call Format.
	value unique.Handle[string]
}

// NewSecret wraps text.
func NewSecret(text string) Secret {
	if text == "" {
		return Secret{}
	}
	return Secret{unique.Make(text)}
}

// Reveal returns the text.
func (s Secret) Reveal() string {
	if s.IsZero() {
		return ""
	}
	return s.value.Value()
}

// IsZero reports whether the secret is empty.
func (s Secret) IsZero() bool { return s == Secret{} }

// Equal reports whether both secrets hold the same text.
func (s Secret) Equal(other Secret) bool { return s == other }

// String returns "[redacted]", or "" for the empty secret.
func (s Secret) String() string {
	if s.IsZero() {
		return ""
	}
	return redacted
}

// Format prints the redacted form for every verb.
func (s Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, s.String()) }

// LogValue returns the redacted form.
func (s Secret) LogValue() slog.Value { return slog.StringValue(s.String()) }

// MarshalText returns the redacted form. To store a secret, call [Secret.Reveal].
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText lets a Secret be read from a configuration file or a flag. It
// refuses the redacted form, which would otherwise pass for a credential.
func (s *Secret) UnmarshalText(text []byte) error {
	if string(text) == redacted {
		return &Error{Kind: ErrInvalid, Message: "the secret was saved in its redacted form; save the result of Reveal instead"}
	}
	*s = NewSecret(string(text))
	return nil
}
