// Package shell quotes text for a POSIX shell, so that it stays text.
package shell

import "strings"

// Quote returns s as one word that a shell reads back unchanged, in any
// position. No word can hold a NUL byte, so callers refuse those first.
func Quote(s string) string {
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// Join returns the words, each quoted, with spaces between them.
func Join(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}
