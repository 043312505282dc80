// Package redact removes secrets from text that a server wrote.
package redact

import (
	"encoding/base64"
	"net/url"
	"strings"
)

const (
	mask = "[redacted]"
	// A server may cut a secret short, or escape its line breaks and quotes, so
	// any run of this many bytes from a long secret counts as an echo.
	window = 20
	// Shorter secrets would mask ordinary words, and give themselves away by it.
	shortest = 4
	// MaxMessage bounds the text that goes into an error.
	MaxMessage = 4096
)

// Text returns text without the secrets, whether it holds them plain,
// URL-encoded, in base64 or in part. The result is cut to about MaxMessage bytes.
func Text(text string, secrets ...string) string {
	// Search past the cut, so that a secret lying across it is still found.
	searched := text[:min(len(text), MaxMessage+window)]
	hidden := make([]bool, len(searched))
	for _, secret := range secrets {
		if len(secret) < shortest || searched == "" {
			continue
		}
		for _, form := range []string{secret, url.QueryEscape(secret), base64.StdEncoding.EncodeToString([]byte(secret))} {
			hide(searched, form, hidden)
		}
	}
	var out strings.Builder
	for i := range min(len(text), MaxMessage) {
		if !hidden[i] {
			out.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			out.WriteString(mask)
		}
	}
	if len(text) > MaxMessage {
		out.WriteString("...")
	}
	return strings.ToValidUTF8(out.String(), "?")
}

// hide flags each byte of text that lies in a run shared with secret. It indexes
// the text, which is short, because the secret may be megabytes of user data.
func hide(text, secret string, hidden []bool) {
	size := min(len(secret), window)
	starts := map[string][]int{}
	for i := 0; i+size <= len(text); i++ {
		starts[text[i:i+size]] = append(starts[text[i:i+size]], i)
	}
	for i := 0; i+size <= len(secret) && len(starts) > 0; i++ {
		for _, start := range starts[secret[i:i+size]] {
			for j := range size {
				hidden[start+j] = true
			}
		}
		delete(starts, secret[i:i+size])
	}
}
