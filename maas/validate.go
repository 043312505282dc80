package maas

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rackwright/rackwright/internal/input"
)

var hostnameLabel = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$`)

// isName reports whether text is up to 255 letters, digits and the given
// punctuation. A regular expression for this would take megabytes of heap.
func isName(text, punctuation string) bool {
	return text != "" && utf8.RuneCountInString(text) <= 255 && !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !strings.ContainsRune(punctuation, r)
	})
}

// checkHostname accepts an empty name, for which MAAS makes one up.
func checkHostname(problems *input.Problems, name string) {
	if name != "" && !hostnameLabel.MatchString(name) {
		problems.Addf("Hostname", "%q is not a hostname; use up to 63 letters, digits and inner hyphens, without the domain", name)
	}
}

// checkTags matters for filters too, where MAAS splits a name at commas and spaces.
func checkTags(problems *input.Problems, field string, names ...string) {
	for _, name := range names {
		if !isName(name, "_-") {
			problems.Addf(field, `%q is not a tag name; give each tag by itself, in letters, digits, "_" and "-"`, name)
		}
	}
}

func checkAgentName(problems *input.Problems, name string) {
	if utf8.RuneCountInString(name) > 255 {
		problems.Addf("AgentName", "is longer than the 255 characters that MAAS stores")
	}
}

func checkNotBlank(problems *input.Problems, field string, values ...string) {
	if slices.ContainsFunc(values, func(value string) bool { return strings.TrimSpace(value) == "" }) {
		problems.Addf(field, "holds an empty value")
	}
}

func checkNotNegative(problems *input.Problems, field string, value int) {
	if value < 0 {
		problems.Addf(field, "cannot be negative")
	}
}

// checkChoice accepts an empty value, which stands for MAAS's default.
func checkChoice[T ~string](problems *input.Problems, field string, value T, choices ...T) {
	if value != "" && !slices.Contains(choices, value) {
		problems.Addf(field, "%q is not one of %q", value, choices)
	}
}
