package openstack_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/workflow/openstack"
)

// world is one test's view of a backend. The code under test reaches the cloud
// through front, which logs requests and injects faults.
type world struct {
	api
	name  string
	front *fake.Server
	// tamper may change a request on its way to the cloud, or answer it by returning true.
	tamper func(http.ResponseWriter, *http.Request) bool

	mu     sync.Mutex
	guests map[string]*guest // by server id
	made   map[string]bool   // the ids of all that was created through front
}

func newWorld(t testing.TB, b *backend) *world {
	w := &world{api: b.as(t, "demo"), name: uniqueName(), guests: map[string]*guest{}, made: map[string]bool{}}
	w.front = fake.NewServer(http.HandlerFunc(w.forward), func(r *http.Request) bool {
		return r.Method != http.MethodGet && r.URL.Path != "/v3/auth/tokens"
	})
	t.Cleanup(func() {
		w.front.Close()
		if b.isLab {
			w.tidy()
		}
	})
	return w
}

func (w *world) forward(out http.ResponseWriter, r *http.Request) {
	if w.tamper != nil && w.tamper(out, r) {
		return
	}
	sent, _ := io.ReadAll(r.Body)
	r = r.Clone(context.Background())
	r.RequestURI, r.Body, r.GetBody, r.ContentLength = "", io.NopCloser(bytes.NewReader(sent)), nil, int64(len(sent))
	if len(sent) == 0 {
		r.Body = http.NoBody
	}
	response, err := w.transport.RoundTrip(r)
	if err != nil {
		http.Error(out, err.Error(), http.StatusBadGateway)
		return
	}
	defer response.Body.Close()
	received, _ := io.ReadAll(response.Body)
	if r.Method == http.MethodPost && response.StatusCode/100 == 2 {
		w.noteCreation(kindOf(r.URL.Path), sent, received)
	}
	maps.Copy(out.Header(), response.Header)
	out.WriteHeader(response.StatusCode)
	_, _ = out.Write(received)
}

func (w *world) noteCreation(kind string, sent, received []byte) {
	var request, reply object
	_, _ = json.Unmarshal(sent, &request), json.Unmarshal(received, &reply)
	id := reply.child(kind).id()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.made[id] = id != ""; kind == "server" && id != "" {
		userData, _ := base64.StdEncoding.DecodeString(request.child(kind).text("user_data"))
		w.guests[id] = &guest{request: request.child(kind), userData: userData}
	}
}

func (w *world) config() openstack.Config {
	return openstack.Config{
		URL: w.authURL, Username: w.login.name, ProjectName: w.login.name, Password: rackwright.NewSecret(w.login.name + "-password"),
		PollInterval: w.interval,
		Transport:    rackwright.Transport{HTTPClient: &http.Client{Transport: w.front}, Retry: rackwright.Retry{MinWait: 10 * time.Millisecond}},
	}
}

// cloud returns a fresh client, as a new process would have.
func (w *world) cloud() *openstack.Cloud {
	cloud, err := openstack.New(w.config())
	if err != nil {
		w.t.Fatal(err)
	}
	return cloud
}

// writes returns and forgets the writes so far.
func (w *world) writes() []fake.Request {
	defer w.front.ClearRequests()
	return slices.DeleteFunc(w.front.Requests(), func(r fake.Request) bool { return !r.Write })
}

func (w *world) wantNoWrites(when string) {
	w.t.Helper()
	if writes := w.writes(); len(writes) > 0 {
		w.t.Errorf("%s wrote: %v", when, writes)
	}
}

// mine lists the records that this world made or named.
func (w *world) mine(path string) []object {
	records := w.list(path)
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(records, func(o object) bool {
		return !w.made[o.id()] && !strings.Contains(o.text("name")+o.text("description"), w.name)
	})
}

func (w *world) servers() []object   { return w.mine("/v2.1/servers/detail?name=" + w.name) }
func (w *world) groups() []object    { return w.mine("/v2.0/security-groups?project_id=" + w.project) }
func (w *world) addresses() []object { return w.mine("/v2.0/floatingips?project_id=" + w.project) }

var hashes = regexp.MustCompile(`rw1-[0-9a-f]{32}|\b[0-9a-f]{6}\b`)

// state describes the world's resources, with "N" for its name and "#" for a hash.
func (w *world) state() []string {
	lines := []string{}
	names := map[string]string{"": "nothing"}
	groups := w.groups()
	for _, group := range groups {
		names[group.id()] = group.text("name")
	}
	for _, group := range groups {
		lines = append(lines, fmt.Sprintf("group %s [%s]", group["name"], group.text("description")))
		for _, rule := range group.children("security_group_rules") {
			if rule["direction"] == "ingress" {
				lines = append(lines, fmt.Sprintf("rule %s: %s %s-%s from %s%s", group["name"], rule.text("protocol"), rule.text("port_range_min"),
					rule.text("port_range_max"), rule.text("remote_ip_prefix"), strings.TrimPrefix(names[rule.text("remote_group_id")], "nothing")))
			}
		}
	}
	for _, server := range w.servers() {
		var member []string
		for _, port := range w.list("/v2.0/ports?device_id=" + server.id()) {
			names[port.id()] = server.text("name")
			for _, id := range port.texts("security_groups") {
				member = append(member, names[id])
			}
		}
		slices.Sort(member)
		lines = append(lines, fmt.Sprintf("server %s %s [%s] in %s", server["name"], server["status"], server.child("metadata").text("rackwright"), member))
	}
	for _, address := range w.addresses() {
		lines = append(lines, fmt.Sprintf("address [%s] to %s", address.text("description"), names[address.text("port_id")]))
	}
	for i, line := range lines {
		lines[i] = hashes.ReplaceAllString(strings.ReplaceAll(line, w.name, "N"), "#")
	}
	slices.Sort(lines)
	return lines
}

func (w *world) wantState(want ...string) {
	w.t.Helper()
	if diff := cmp.Diff(append([]string{}, slices.Sorted(slices.Values(want))...), w.state()); diff != "" {
		w.t.Errorf("the cloud's state differs (-want +got):\n%s", diff)
	}
}

// tidy keeps the lab's lists short for the tests that follow.
func (w *world) tidy() {
	servers := w.servers()
	for _, server := range servers {
		w.try(http.MethodDelete, "/v2.1/servers/"+server.id(), nil)
	}
	for _, address := range w.addresses() {
		w.try(http.MethodDelete, "/v2.0/floatingips/"+address.id(), nil)
	}
	for _, server := range servers {
		w.awaitServer(server.id(), "")
	}
	for _, group := range w.groups() {
		w.try(http.MethodDelete, "/v2.0/security-groups/"+group.id(), nil)
	}
}

func (w *world) newGroup(name, description string) string {
	return w.create("/v2.0/security-groups", object{"name": name, "description": description}).id()
}

func (w *world) newRule(groupID string, fields object) string {
	rule := object{"security_group_id": groupID, "direction": "ingress", "ethertype": "IPv4"}
	maps.Copy(rule, fields)
	return w.create("/v2.0/security-group-rules", rule).id()
}

func (w *world) newAddress(description string) object {
	return w.create("/v2.0/floatingips", object{"floating_network_id": w.idOf("/v2.0/networks", "public"), "description": description})
}

// wantError requires a *rackwright.Error of the kind, whose text has all the parts.
func wantError(t testing.TB, err, kind error, parts ...string) {
	t.Helper()
	if _, typed := errors.AsType[*rackwright.Error](err); !errors.Is(err, kind) || !typed {
		t.Fatalf("got %v, want a *rackwright.Error of kind %q", err, kind)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q: %v", part, err)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func matching(method, path string) func(fake.Request) bool {
	return func(r fake.Request) bool { return r.Method == method && strings.HasPrefix(r.Path, path) }
}
