package redact_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/rackwright/rackwright/internal/redact"
)

func TestText(t *testing.T) {
	const key, script = "s3cr&t", "#!/bin/sh\nexport TOKEN=abcdefghijklmnopqrstuvwxyz\njoin now\n"
	for text, want := range map[string]string{
		"nothing here":      "nothing here",
		"bad key s3cr&t!":   "bad key [redacted]!",
		"bad key s3cr%26t!": "bad key [redacted]!",
		"got " + base64.StdEncoding.EncodeToString([]byte(script))[:30] + "...": "got [redacted]...",
		`got 'h\nexport TOKEN=abcdefghijklmnopqrstuvwxyz\n'`:                    `got 'h\n[redacted]\n'`,
	} {
		if got := redact.Text(text, key, script, ""); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestSecretAcrossTheCut(t *testing.T) {
	const secret = "abcdefghijklmnopqrstuvwxyz"
	padding := strings.Repeat(".", redact.MaxMessage-10)
	if got := redact.Text(padding+secret+padding, secret); got != padding+"[redacted]..." {
		t.Errorf("the text ends in %q", got[len(padding):])
	}
}
