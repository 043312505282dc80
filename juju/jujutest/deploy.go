package jujutest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	applicationName = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]*[a-z][a-z0-9]*)*$`)
	charmURL        = regexp.MustCompile(`^(?:ch:)?(?:.*/)?(.*?)(?:-\d+)?$`)
)

type base struct {
	Name    string `json:"name"`
	Channel string `json:"channel"`
}

var defaultBase = base{"ubuntu", "24.04/stable"}

func resolveBase(given *base) base {
	if given == nil {
		return defaultBase
	}
	return base{given.Name, strings.TrimSuffix(given.Channel, "/stable") + "/stable"}
}

// constraints are stored as they came.
type constraints map[string]json.RawMessage

func (c constraints) String() string {
	var words []string
	for _, key := range slices.Sorted(maps.Keys(c)) {
		value := strings.NewReplacer(`"`, "", "[", "", "]", "").Replace(string(c[key]))
		if value != "null" && (key == "mem" || key == "root-disk") {
			value += "M"
		}
		if value != "null" {
			words = append(words, key+"="+value)
		}
	}
	return strings.Join(words, " ")
}

type deployArg struct {
	CharmName       string
	ApplicationName string
	ConfigYAML      string
	Cons            constraints
	Placement       []placement
	Trust           bool
	DryRun          bool
	Storage         map[string]none   `json:"storage"`
	Base            *base             `json:"base"`
	Channel         string            `json:"channel"`
	Revision        *int              `json:"revision"`
	Units           *int              `json:"num-units"`
	Bindings        map[string]string `json:"endpoint-bindings"`
	Resources       map[string]string `json:"resources"`
}

type deployResult struct {
	Errors []*Error
	Info   struct {
		Name         string `json:"name"`
		Architecture string `json:"architecture"`
		Base         base   `json:"base"`
		Channel      string `json:"channel"`
		Revision     int    `json:"revision"`
	}
	PendingResourceUploads []none
}

func (c *call) deploy(params struct{ Args []deployArg }) (map[string][]deployResult, *Error) {
	all, _ := each(params.Args, c.deployOne)
	return map[string][]deployResult{"Results": all.Results}, nil
}

func (c *call) deployOne(arg deployArg) (result deployResult) {
	charm, published := c.charms[charmURL.FindStringSubmatch(strings.ReplaceAll(arg.CharmName, "\n", ""))[1]]
	if !published {
		return deployResult{Errors: []*Error{notFound("charm %q", arg.CharmName)}}
	}
	a := &application{
		name: cmp.Or(arg.ApplicationName, charm.Name), charm: charm, revision: *cmp.Or(arg.Revision, &charm.Revision),
		channel: cmp.Or(arg.Channel, "latest/stable"), base: resolveBase(arg.Base), constraints: arg.Cons, bindings: arg.Bindings,
		config: map[string]any{}, units: map[string]*unit{}, exposed: map[string]exposure{}, relations: map[*relation]bool{},
	}
	if arg.Trust {
		a.config["trust"] = true
	}
	if result.Errors = c.checkDeploy(a, arg); len(result.Errors) > 0 {
		return result
	}
	info := &result.Info
	info.Name, info.Architecture, info.Base, info.Channel, info.Revision = a.name, "amd64", a.base, a.channel, a.revision
	if arg.DryRun {
		return result
	}
	c.model.applications[a.name] = a
	c.model.hasStorage = c.model.hasStorage || len(arg.Storage) > 0
	if !charm.Subordinate {
		a.scale = *cmp.Or(arg.Units, new(1))
		c.addUnitsTo(a, a.scale, arg.Placement)
	}
	for name := range arg.Resources {
		if !slices.Contains(charm.Resources, name) {
			// A controller sends no Info beside errors, even for an application that it made.
			return deployResult{Errors: []*Error{errorf("", "cannot add resource %q", name)}}
		}
	}
	return result
}

func (c *call) checkDeploy(a *application, arg deployArg) (problems []*Error) {
	add := func(err *Error) {
		if err != nil {
			problems = append(problems, err)
		}
	}
	if !applicationName.MatchString(a.name) {
		add(errorf("", "invalid application name %q", a.name))
	}
	if c.model.applications[a.name] != nil {
		add(errorf("already exists", "cannot add application %q: application already exists", a.name))
	}
	if a.charm.Subordinate && *cmp.Or(arg.Units, new(0)) > 1 {
		add(errorf("", "subordinate application must be deployed without units"))
	}
	for _, p := range arg.Placement {
		add(c.checkPlacement(p))
		if target := c.model.machines[p.Directive]; p.Scope == "#" && target != nil && !target.isUp() {
			add(errorf("", "machine %s not started", p.Directive))
		}
	}
	var document map[string]map[string]any
	if yaml.Unmarshal([]byte(arg.ConfigYAML), &document) != nil || arg.ConfigYAML != "" && document[a.name] == nil {
		add(errorf("", "no settings found for %q", a.name))
	}
	config := map[string]string{}
	for key, value := range document[a.name] {
		config[key] = fmt.Sprint(value)
	}
	add(a.configure(config))
	return problems
}
