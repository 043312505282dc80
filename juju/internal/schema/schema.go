// Package schema holds frames to Juju's published facade schemas, for tests.
//
// A stock validator rejects real traffic, so this walker has its own rules: null
// is allowed anywhere; an unknown key is an error, since a controller would
// silently drop it; and "required" applies to replies only.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path"
	"slices"
	"sync"
	"testing"

	"github.com/rackwright/rackwright/internal/testenv"
)

type node struct {
	Ref         string           `json:"$ref"`
	Type        string           `json:"type"`
	Properties  map[string]*node `json:"properties"`
	Patterns    map[string]*node `json:"patternProperties"`
	Items       *node            `json:"items"`
	Required    []string         `json:"required"`
	Definitions map[string]*node `json:"definitions"`
	Open        bool             `json:"additionalProperties"`
}

// Release is the facades of one Juju release, by name.
type Release map[string]*node

var loaded sync.Map

// Load returns a release's schemas, or skips the test for want of them.
func Load(t testing.TB, version string) Release {
	t.Helper()
	file := testenv.Upstream(t, "juju", "facades-"+version+".json")
	if release, ok := loaded.Load(file); ok {
		return release.(Release)
	}
	var facades []struct {
		Name   string
		Schema *node
	}
	data, err := os.ReadFile(file)
	if err := errors.Join(err, json.Unmarshal(data, &facades)); err != nil {
		t.Fatal(err)
	}
	release := Release{}
	for _, facade := range facades {
		release[facade.Name] = facade.Schema
	}
	loaded.Store(file, release)
	return release
}

// Watch returns a jujutest.Config.OnExchange that fails the test for a frame
// that breaks the schemas. Without the schemas it returns nil.
func Watch(t testing.TB, version string) func(request, reply []byte) {
	t.Helper()
	if os.Getenv("RACKWRIGHT_UPSTREAM_DIR") == "" && os.Getenv("RACKWRIGHT_REQUIRE_LABS") == "" {
		return nil
	}
	release := Load(t, version)
	return func(request, reply []byte) {
		if err := release.Check(request, reply); err != nil {
			t.Errorf("Juju %s: %v", version, err)
		}
	}
}

// Check validates a request frame's params, and the response in its reply frame.
func (r Release) Check(request, reply []byte) error {
	var call struct {
		Type, Request string
		Version       int
		Params        any
	}
	var answer struct {
		Error    string
		Response any
	}
	if err := errors.Join(json.Unmarshal(request, &call), json.Unmarshal(reply, &answer)); err != nil {
		return err
	}
	if call.Type == "Admin" && call.Version == 4 {
		return nil // JAAS publishes no schema
	}
	facade, name := r[call.Type], call.Type+"."+call.Request
	if facade == nil || facade.Properties[call.Request] == nil {
		return fmt.Errorf("%s is not in the schemas", name)
	}
	method := facade.Properties[call.Request].Properties
	w := walker{definitions: facade.Definitions}
	w.walk(name+" params", method["Params"], call.Params)
	if w.reply = true; answer.Error == "" {
		w.walk(name+" response", method["Result"], answer.Response)
	}
	return errors.Join(w.problems...)
}

type walker struct {
	definitions map[string]*node
	reply       bool
	problems    []error
}

func (w *walker) walk(at string, n *node, value any) {
	if n == nil {
		n = &node{Type: "object"} // takes or returns nothing
	}
	switch definition := path.Base(n.Ref); {
	case value == nil || definition == "Macaroon":
		return
	case definition == "Number":
		n = &node{Type: "string"}
	case n.Ref != "":
		n = w.definitions[definition]
	}
	if n.Type == "object" && n.Open {
		return
	}
	if got := typeOf(value); got != n.Type && (got != "integer" || n.Type != "number") {
		w.problems = append(w.problems, fmt.Errorf("%s is %s, not %s", at, got, n.Type))
		return
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			w.walk(fmt.Sprintf("%s[%d]", at, i), n.Items, item)
		}
	case map[string]any:
		w.walkObject(at, n, value)
	}
}

func (w *walker) walkObject(at string, n *node, object map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if property := n.Properties[key]; property != nil {
			w.walk(at+"."+key, property, object[key])
		} else if values := n.Patterns[".*"]; values != nil {
			w.walk(at+"."+key, values, object[key])
		} else {
			w.problems = append(w.problems, fmt.Errorf("%s has the unknown key %q", at, key))
		}
	}
	for _, key := range n.Required {
		// A key named after its own type is an embedded struct, which never appears.
		_, present := object[key]
		if w.reply && !present && path.Base(n.Properties[key].Ref) != key {
			w.problems = append(w.problems, fmt.Errorf("%s lacks the key %q", at, key))
		}
	}
}

func typeOf(value any) string {
	switch value := value.(type) {
	case string:
		return "string"
	case bool:
		return "boolean"
	case float64:
		if value == math.Trunc(value) {
			return "integer"
		}
		return "number"
	case []any:
		return "array"
	}
	return "object"
}
