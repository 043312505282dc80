package juju

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// Setting is one value of a model's or an application's configuration.
type Setting struct {
	// Value is text, or else the value's JSON, such as "true" or "8080". It is a
	// Secret because Juju does not say which settings hold passwords.
	Value rackwright.Secret
	// Source says where the value comes from, such as "default", "model" or "user".
	Source string
	// Type is a charm option's, such as "string" or "int".
	Type string
}

// ConfigChange edits a configuration. The controller converts text to each
// setting's type.
type ConfigChange struct {
	Set map[string]string
	// SetSecret is Set for values that must stay out of logs and errors.
	SetSecret map[string]rackwright.Secret
	// Unset returns settings to their defaults, which setting "" does not.
	Unset []string
}

// Validate reports all that is wrong with the change. It does no I/O.
func (c ConfigChange) Validate() error {
	var problems input.Problems
	seen := map[string]bool{}
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(c.Set)), slices.Sorted(maps.Keys(c.SetSecret)), c.Unset) {
		switch {
		case key == "" || strings.ContainsAny(key, "= \t\r\n"):
			// Not quoted: it may be a whole "key=password".
			problems.Addf("", `a setting's name is empty, or holds a space or "="; give names and values apart`)
		case seen[key]:
			problems.Addf("", "the setting %q is given twice; keep one", key)
		}
		seen[key] = true
	}
	return problems.Err(system, "check settings")
}

// values returns all that is set, and the secret part of it.
func (c ConfigChange) values() (values map[string]string, secrets []string) {
	values = make(map[string]string, len(c.Set)+len(c.SetSecret))
	maps.Copy(values, c.Set)
	for key, secret := range c.SetSecret {
		values[key], secrets = secret.Reveal(), append(secrets, secret.Reveal())
	}
	return values, append(secrets, c.Set["cloudinit-userdata"])
}

type wireSettings map[string]struct {
	Value  jsontext.Value `json:"value"`
	Source string         `json:"source"`
	Type   string         `json:"type"`
}

func (w wireSettings) addTo(settings map[string]Setting) map[string]Setting {
	for key, setting := range w {
		settings[key] = Setting{Value: rackwright.NewSecret(textOf(setting.Value)), Source: setting.Source, Type: setting.Type}
	}
	return settings
}

// textOf returns a JSON string's text, "" for null, and any other value's JSON.
func textOf(value jsontext.Value) string {
	var text string
	if len(value) == 0 || json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}
