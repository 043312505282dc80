package incustest

import (
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

const (
	statusPending = "Pending"
	statusCreated = "Created"
	statusErrored = "Errored"
)

// staged is a network or a storage pool, which a cluster makes in two phases.
type staged struct {
	name, kind, description, status string
	config                          map[string]string
	parts                           map[string]*part
	lastLease                       netip.Addr
}

// part is one member's definition.
type part struct {
	status string
	config map[string]string
}

type wirePost struct {
	Name        string            `json:"name"`
	Type        string            `json:"type"`
	Driver      string            `json:"driver"`
	Description string            `json:"description"`
	Config      map[string]string `json:"config"`
}

func newStaged(name, kind, description string) *staged {
	return &staged{name: name, kind: kind, description: description, status: statusPending, config: map[string]string{}, parts: map[string]*part{}}
}

func (s *Server) builtEverywhere(name, kind string, config map[string]string) *staged {
	d := newStaged(name, kind, "")
	d.status, d.config = statusCreated, config
	for _, m := range s.members {
		d.parts[m.name] = &part{status: statusCreated}
	}
	return d
}

func (d *staged) configOn(m *member) map[string]string {
	if p := d.parts[m.name]; p != nil {
		return merged(d.config, p.config)
	}
	return merged(d.config)
}

func (s *Server) undefinedOn(d *staged) string {
	var names []string
	for _, m := range s.members {
		if d.parts[m.name] == nil {
			names = append(names, m.name)
		}
	}
	return strings.Join(names, ", ")
}

// seenBy is the global view, or a member's.
func (s *Server) seenBy(c call, d *staged) (view object, etag string) {
	config, status, locations := merged(d.config), d.status, sortedKeys(d.parts)
	slices.Reverse(locations) // the server promises no order
	if s.config.Standalone {
		config, locations = d.configOn(c.at), []string{"none"}
	} else if c.targeted {
		if config, status = d.configOn(c.at), "Unknown"; d.parts[c.at.name] != nil {
			status = d.parts[c.at.name].status
		}
	}
	view = object{"name": d.name, "description": d.description, "config": config, "status": status, "locations": locations}
	return view, hashOf(d.name, d.description, config)
}

func firstKey(config map[string]string, match func(string) bool) string {
	for _, key := range sortedKeys(config) {
		if match(key) {
			return key
		}
	}
	return ""
}

func not(match func(string) bool) func(string) bool {
	return func(key string) bool { return !match(key) }
}

func only(config map[string]string, match func(string) bool) map[string]string {
	config = merged(config)
	maps.DeleteFunc(config, func(key, _ string) bool { return !match(key) })
	return config
}

// edit checks an update, and returns the member's whole config after it. A PUT
// with a target replaces the global keys too.
func (s *Server) edit(c call, d *staged, isMemberKey func(string) bool) (body wirePost, refusal *reply) {
	_, etag := s.seenBy(c, d)
	if refusal := c.checkETag(etag); refusal != nil {
		return body, refusal
	}
	if refusal := c.decode(&body); refusal != nil {
		return body, refusal
	}
	current := d.configOn(c.at)
	changesGlobal := func(key string) bool { return !isMemberKey(key) && current[key] != body.Config[key] }
	if key := firstKey(body.Config, changesGlobal); key != "" && c.targeted {
		return body, fail(400, "Config key %q may not be used as member-specific key", key)
	}
	if !c.targeted && !s.config.Standalone {
		if key := firstKey(body.Config, isMemberKey); key != "" {
			return body, fail(400, "Config key %q is cluster member specific", key)
		}
		body.Config = overlay(only(current, isMemberKey), body.Config)
	}
	if c.Method == http.MethodPatch {
		body.Config = overlay(current, body.Config)
	}
	return body, nil
}

// overlay keeps empty values, which the server still validates.
func overlay(base, top map[string]string) map[string]string {
	maps.Copy(base, top)
	return base
}

func (d *staged) store(m *member, body wirePost, isMemberKey func(string) bool) {
	d.description, d.config = body.Description, only(body.Config, not(isMemberKey))
	if p := d.parts[m.name]; p != nil {
		p.config = only(body.Config, isMemberKey)
	}
}
