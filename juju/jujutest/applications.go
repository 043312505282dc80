package jujutest

import (
	"maps"
	"slices"
	"strings"
)

type application struct {
	name        string
	charm       Charm
	revision    int
	channel     string
	base        base
	constraints constraints
	bindings    map[string]string
	config      map[string]any
	exposed     map[string]exposure
	scale       int
	dying       bool
	units       map[string]*unit
	relations   map[*relation]bool
}

type exposure struct {
	CIDRs  []string `json:"expose-to-cidrs,omitempty"`
	Spaces []string `json:"expose-to-spaces,omitempty"`
}

var trustOption = Option{"boolean", "false"}

// configure applies all the settings or none.
func (a *application) configure(settings map[string]string) *Error {
	parsed := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		option, known := a.charm.Options[key]
		if key == "trust" {
			option, known = trustOption, true
		}
		if !known {
			return errorf("", "unknown option %q", key)
		}
		var err *Error
		if parsed[key], err = option.parse(key, settings[key]); err != nil {
			return err
		}
	}
	maps.Copy(a.config, parsed)
	return nil
}

func (c *call) withApplication(name string, work func(*application) *Error) *Error {
	a := c.model.applications[name]
	if a == nil {
		return notFound("application %q", name)
	}
	return work(a)
}

type setting struct {
	Type   string `json:"type"`
	Source string `json:"source"`
	Value  any    `json:"value,omitempty"`
}

func (a *application) settings(options map[string]Option) map[string]setting {
	settings := map[string]setting{}
	for key, option := range options {
		s := setting{Type: option.Type, Source: "unset"}
		if value, set := a.config[key]; set {
			s.Source, s.Value = "user", value
		} else if option.Default != "" {
			s.Source = "default"
			s.Value, _ = option.parse(key, option.Default)
		}
		settings[key] = s
	}
	return settings
}

type applicationParams struct {
	Application string            `json:"application"`
	Config      map[string]string `json:"config"`
	ConfigYAML  string            `json:"config-yaml"`
	Options     []string          `json:"options"`
	Constraints constraints       `json:"constraints"`
}

type applicationInfo struct {
	Application string             `json:"application"`
	Charm       string             `json:"charm"`
	Channel     string             `json:"channel"`
	Base        base               `json:"base"`
	Constraints constraints        `json:"constraints"`
	Config      map[string]setting `json:"config"`
	JujuConfig  map[string]setting `json:"application-config"`
}

func (c *call) getApplication(params applicationParams) (info applicationInfo, err *Error) {
	err = c.withApplication(params.Application, func(a *application) *Error {
		info = applicationInfo{
			a.name, a.charm.Name, a.channel, a.base, a.constraints,
			a.settings(a.charm.Options), a.settings(map[string]Option{"trust": trustOption}),
		}
		return nil
	})
	return info, err
}

func (c *call) setConfigs(params struct{ Args []applicationParams }) (errorResults, *Error) {
	return eachError(params.Args, func(p applicationParams) *Error {
		if p.ConfigYAML != "" {
			return errorf("not implemented", "config yaml not supported")
		}
		return c.withApplication(p.Application, func(a *application) *Error { return a.configure(p.Config) })
	})
}

func (c *call) unsetConfigs(params struct{ Args []applicationParams }) (errorResults, *Error) {
	return eachError(params.Args, func(p applicationParams) *Error {
		return c.withApplication(p.Application, func(a *application) *Error {
			for _, key := range p.Options {
				if _, known := a.charm.Options[key]; !known && key != "trust" {
					return errorf("", "unknown option %q", key)
				}
				delete(a.config, key)
			}
			return nil
		})
	})
}

func (c *call) setConstraints(params applicationParams) (none, *Error) {
	return none{}, c.withApplication(params.Application, func(a *application) *Error {
		a.constraints = params.Constraints
		return nil
	})
}

func (c *call) expose(params struct {
	Application string              `json:"application"`
	Endpoints   map[string]exposure `json:"exposed-endpoints"`
}) (none, *Error) {
	if len(params.Endpoints) == 0 {
		params.Endpoints = map[string]exposure{"": {}}
	}
	return none{}, c.withApplication(params.Application, func(a *application) *Error {
		for name := range params.Endpoints {
			if name != "" && len(a.endpoints(name)) == 0 {
				return notFound("endpoint %q", name)
			}
		}
		for name, e := range params.Endpoints {
			if len(e.CIDRs)+len(e.Spaces) == 0 {
				e.CIDRs = []string{"0.0.0.0/0", "::/0"}
			}
			a.exposed[name] = e
		}
		return nil
	})
}

func (c *call) unexpose(params struct {
	Application string   `json:"application"`
	Endpoints   []string `json:"exposed-endpoints"`
}) (none, *Error) {
	return none{}, c.withApplication(params.Application, func(a *application) *Error {
		if len(params.Endpoints) == 0 {
			clear(a.exposed)
		}
		for _, name := range params.Endpoints {
			if _, exposed := a.exposed[name]; !exposed {
				return errorf("bad request", "endpoint %q is not exposed", name)
			}
			delete(a.exposed, name)
		}
		return nil
	})
}

type removal struct {
	ApplicationTag string `json:"application-tag"`
	UnitTag        string `json:"unit-tag"`
	Force          bool   `json:"force"`
	DryRun         bool   `json:"dry-run"`
}

func (c *call) destroyApplications(params struct {
	Applications []removal `json:"applications"`
}) (errorResults, *Error) {
	return eachError(params.Applications, func(r removal) *Error {
		return c.withApplication(strings.TrimPrefix(r.ApplicationTag, "application-"), func(a *application) *Error {
			if r.DryRun {
				return nil
			}
			a.dying = true
			for relation := range a.relations {
				c.breakRelation(relation)
			}
			for _, u := range a.units {
				c.removeUnit(u, r.Force)
			}
			c.model.finishApplication(a)
			return nil
		})
	})
}

func (m *model) finishApplication(a *application) {
	if a.dying && len(a.units) == 0 && len(a.relations) == 0 && m.applications[a.name] == a {
		delete(m.applications, a.name)
	}
}
