package jujutest

import (
	"maps"
	"slices"
	"strings"
)

type endpoint struct {
	application *application
	Name        string `json:"name"`
	Role        string `json:"role"`
	Interface   string `json:"interface"`
	Scope       string `json:"scope"`
	Optional    bool   `json:"optional"`
	Limit       int    `json:"limit"`
}

type relation struct {
	id                 int
	requirer, provider endpoint
	dying              bool
}

func (r *relation) key() string {
	return r.requirer.application.name + ":" + r.requirer.Name + " " + r.provider.application.name + ":" + r.provider.Name
}

// nesting returns the two applications if this relation makes subordinate units.
func (r *relation) nesting() (subordinate, principal *application) {
	if r.requirer.Scope != "container" {
		return nil, nil
	}
	return r.requirer.application, r.provider.application
}

// endpoints returns the one with that name, or all if the name is empty.
func (a *application) endpoints(name string) []endpoint {
	all := []endpoint{{application: a, Name: "juju-info", Role: "provider", Interface: "juju-info", Scope: "global"}}
	for endpointName, iface := range a.charm.Provides {
		all = append(all, endpoint{application: a, Name: endpointName, Role: "provider", Interface: iface, Scope: "global"})
	}
	for endpointName, iface := range a.charm.Requires {
		e := endpoint{application: a, Name: endpointName, Role: "requirer", Interface: iface, Scope: "global"}
		if a.charm.Subordinate && iface == "juju-info" {
			e.Scope = "container"
		}
		all = append(all, e)
	}
	return slices.DeleteFunc(all, func(e endpoint) bool { return name != "" && e.Name != name })
}

// infer finds the one relation that two sides can have.
func (c *call) infer(sides []string) (*relation, *Error) {
	if len(sides) != 2 {
		return nil, errorf("", "cannot relate %d endpoints", len(sides))
	}
	var offered [2][]endpoint
	for i, side := range sides {
		name, endpointName, _ := strings.Cut(side, ":")
		if c.model.applications[name] == nil {
			return nil, notFound("application %q", name)
		}
		offered[i] = c.model.applications[name].endpoints(endpointName)
	}
	var candidates []*relation
	for _, a := range offered[0] {
		for _, b := range offered[1] {
			if a.Interface != b.Interface || a.Role == b.Role || a.application == b.application {
				continue
			}
			r := &relation{requirer: a, provider: b}
			if a.Role == "provider" {
				r.requirer, r.provider = b, a
			}
			candidates = append(candidates, r)
		}
	}
	switch len(candidates) {
	case 0:
		return nil, errorf("", "no relations found")
	case 1:
		return candidates[0], nil
	}
	return nil, errorf("", "ambiguous relation: %q could refer to %d relations", strings.Join(sides, " "), len(candidates))
}

type relationParams struct {
	Endpoints []string `json:"endpoints"`
}

func (c *call) addRelation(params relationParams) (map[string]map[string]endpoint, *Error) {
	r, err := c.infer(params.Endpoints)
	if err != nil {
		return nil, err
	}
	if c.model.relations[r.key()] != nil { // even if it is dying
		return nil, errorf("already exists", "cannot add relation %q: relation %s already exists", r.key(), r.key())
	}
	r.id, c.model.relations[r.key()] = c.model.next("relation"), r
	r.requirer.application.relations[r], r.provider.application.relations[r] = true, true
	if subordinate, principal := r.nesting(); principal != nil {
		for _, name := range slices.Sorted(maps.Keys(principal.units)) {
			c.addSubordinate(subordinate, principal.units[name])
		}
	}
	return map[string]map[string]endpoint{"endpoints": {r.requirer.application.name: r.requirer, r.provider.application.name: r.provider}}, nil
}

func (c *call) destroyRelation(params relationParams) (none, *Error) {
	wanted, err := c.infer(params.Endpoints)
	if err != nil {
		return none{}, err
	}
	r := c.model.relations[wanted.key()]
	if r == nil {
		return none{}, notFound("relation %q", wanted.key())
	}
	c.breakRelation(r)
	return none{}, nil
}

func (c *call) breakRelation(r *relation) {
	if r.dying {
		return
	}
	r.dying = true
	if subordinate, principal := r.nesting(); principal != nil {
		for _, u := range principal.units {
			if nested := u.subordinates[subordinate]; nested != nil {
				c.removeUnit(nested, false)
			}
		}
	}
	c.later(func() {
		delete(c.model.relations, r.key())
		for _, a := range []*application{r.requirer.application, r.provider.application} {
			delete(a.relations, r)
			c.model.finishApplication(a)
		}
	})
}
