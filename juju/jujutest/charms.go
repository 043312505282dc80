package jujutest

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
)

// Charm is a charm on the fake's Charmhub.
type Charm struct {
	Name     string
	Revision int
	// Subordinate charms get a unit beside each unit that they are integrated with.
	Subordinate bool
	// Options is keyed by name.
	Options map[string]Option
	// Provides and Requires map endpoints to interfaces. Every charm also
	// provides "juju-info".
	Provides map[string]string
	Requires map[string]string
	// Needs names an endpoint without which the units stay blocked.
	Needs string
	// Resources names its resources. Pinning any other fails, after the
	// application was created, as when Juju 3 cannot record a resource.
	Resources []string
	// Actions is keyed by name. An error fails the action. They must not call the fake.
	Actions map[string]func(params map[string]any) (results map[string]any, err error)
}

// Option is a charm's setting.
type Option struct {
	// Type is "string", "int", "float" or "boolean".
	Type string
	// Default is the value as text, or empty for none.
	Default string
}

func defaultCharms() map[string]Charm {
	getPassword := func(params map[string]any) (map[string]any, error) {
		if name, given := params["username"]; given && name != "operator" {
			return nil, errors.New("the user is not one that the charm manages")
		}
		return map[string]any{"password": "jujutest-operator"}, nil
	}
	return map[string]Charm{
		"ubuntu": {Name: "ubuntu", Revision: 25, Options: map[string]Option{"hostname": {Type: "string"}}},
		"ntp":    {Name: "ntp", Revision: 50, Subordinate: true, Requires: map[string]string{"juju-info": "juju-info"}},
		"postgresql": {
			Name: "postgresql", Revision: 468, Provides: map[string]string{"database": "postgresql_client"},
			Options: map[string]Option{"profile": {"string", "production"}, "max-connections": {"int", "100"}},
			Actions: map[string]func(map[string]any) (map[string]any, error){"get-password": getPassword},
		},
		"webapp": {
			Name: "webapp", Revision: 7, Requires: map[string]string{"db": "postgresql_client"}, Needs: "db", Resources: []string{"image"},
			Options: map[string]Option{"port": {"int", "8080"}, "debug": {"boolean", "false"}, "api-token": {Type: "string"}},
		},
	}
}

// parse converts text to the option's type. Like Juju, it quotes what it refuses.
func (o Option) parse(name, text string) (value any, failure *Error) {
	var err error
	switch o.Type {
	case "int":
		value, err = strconv.ParseInt(text, 10, 64)
	case "float":
		value, err = strconv.ParseFloat(text, 64)
	case "boolean":
		value, err = strconv.ParseBool(text)
	default:
		value = text
	}
	if err != nil {
		return nil, errorf("", "option %q expected %s, got %q", name, o.Type, text)
	}
	return value, nil
}

// digest stands for values that may be secret.
func digest[V any](values map[string]V) string {
	if len(values) == 0 {
		return "none"
	}
	encoded, _ := json.Marshal(values)
	return fmt.Sprintf("%.4x", sha256.Sum256(encoded))
}
