package openstack_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/internal/pipeline"
	"github.com/rackwright/rackwright/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// backend is a cloud to test against: the model, or the lab's real services.
type backend struct {
	transport http.RoundTripper
	authURL   string
	isLab     bool
	interval  time.Duration

	mu     sync.Mutex
	logins map[string]login // by user
}

type login struct{ name, token, project, user string }

// onBoth runs a test on the model and on the lab. Lab tests share one project
// and run in parallel, so each uses names that start with its world's.
func onBoth(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	t.Run("model", func(t *testing.T) { onModel(t, test) })
	t.Run("lab", func(t *testing.T) { test(t, newWorld(t, lab(t))) })
}

func onModel(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) { test(t, newWorld(t, modelBackend(t))) })
}

func modelBackend(t testing.TB) *backend {
	server := fake.NewServer(newModel(), nil)
	t.Cleanup(server.Close)
	return &backend{transport: server, authURL: modelURL, interval: time.Second, logins: map[string]login{}}
}

var theLab = struct {
	backend
	prepare sync.Once
}{backend: backend{authURL: "http://127.0.0.1:5000", isLab: true, interval: time.Second, logins: map[string]login{}}}

// lab needs the test binary to run under "openstack-lab exec".
func lab(t testing.TB) *backend {
	testenv.Var(t, "RACKWRIGHT_OPENSTACK_LAB")
	theLab.prepare.Do(func() {
		direct := &http.Transport{DisableKeepAlives: true}
		theLab.transport = pipeline.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
			if r.URL.Hostname() != "127.0.0.1" {
				return nil, fmt.Errorf("%s is not the lab", r.URL.Host)
			}
			return direct.RoundTrip(r)
		})
		theLab.as(t, "admin").setQuota(theLab.as(t, "demo").project,
			object{"security_group": -1, "security_group_rule": -1}, object{"instances": -1, "cores": -1, "ram": -1})
	})
	return &theLab.backend
}

// api is a user's own way into the cloud, past the code under test.
type api struct {
	t testing.TB
	*backend
	login
}

func (b *backend) as(t testing.TB, user string) api {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, ok := b.logins[user]; !ok {
		domain := object{"id": "default"}
		header, reply := api{t: t, backend: b}.must(http.MethodPost, "/v3/auth/tokens", object{"auth": object{
			"identity": object{"methods": []string{"password"}, "password": object{"user": object{"name": user, "password": user + "-password", "domain": domain}}},
			"scope":    object{"project": object{"name": user, "domain": domain}},
		}})
		token := reply.child("token")
		b.logins[user] = login{user, header.Get("X-Subject-Token"), token.child("project").id(), token.child("user").id()}
	}
	return api{t, b, b.logins[user]}
}

func (a api) url(path string) string {
	if !a.isLab {
		return modelURL + path
	}
	version, _, _ := strings.Cut(path[1:], "/")
	return "http://127.0.0.1:" + map[string]string{"v3": "5000", "v2.0": "9696", "v2.1": "8774", "v2": "9292"}[version] + path
}

func (a api) try(method, path string, body object, header ...string) (int, http.Header, object) {
	a.t.Helper()
	var payload io.Reader
	if body != nil {
		data, _ := json.Marshal(body)
		payload = bytes.NewReader(data)
	}
	request, _ := http.NewRequestWithContext(context.Background(), method, a.url(path), payload)
	header = append(header, "Content-Type", "application/json", "X-Auth-Token", a.token, "X-OpenStack-Nova-API-Version", "2.52")
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := a.transport.RoundTrip(request)
	if err != nil {
		a.t.Errorf("%s %s: %v", method, path, err)
		return 0, nil, nil
	}
	defer response.Body.Close()
	var reply object
	_ = json.NewDecoder(response.Body).Decode(&reply)
	return response.StatusCode, response.Header, reply
}

func (a api) must(method, path string, body object, header ...string) (http.Header, object) {
	a.t.Helper()
	status, replyHeader, reply := a.try(method, path, body, header...)
	if status/100 != 2 {
		a.t.Errorf("%s %s: %d %v", method, path, status, reply)
	}
	return replyHeader, reply
}

// kindOf turns "/v2.0/security-groups/ID" into "security_group".
func kindOf(path string) string {
	path, _, _ = strings.Cut(path, "?")
	return strings.TrimSuffix(strings.ReplaceAll(strings.TrimPrefix(strings.Split(path, "/")[2], "os-"), "-", "_"), "s")
}

func (a api) list(path string) []object {
	a.t.Helper()
	_, reply := a.must(http.MethodGet, path, nil)
	return reply.children(kindOf(path) + "s")
}

// get returns nil for what does not exist.
func (a api) get(path string) object {
	_, _, reply := a.try(http.MethodGet, path, nil)
	return reply.child(kindOf(path))
}

func (a api) create(path string, fields object) object {
	a.t.Helper()
	_, reply := a.must(http.MethodPost, path, object{kindOf(path): fields})
	return reply.child(kindOf(path))
}

func (a api) update(path string, fields object) {
	a.t.Helper()
	a.must(http.MethodPut, path, object{kindOf(path): fields})
}

func (a api) setQuota(project string, network, compute object) {
	a.update("/v2.0/quotas/"+project, network)
	a.update("/v2.1/os-quota-sets/"+project, compute)
}

func (a api) idOf(path, name string) string {
	for _, record := range a.list(path) {
		if record["name"] == name {
			return record.id()
		}
	}
	a.t.Errorf("%s has no %q", path, name)
	return ""
}

// awaitServer waits for a status; "" is for the server to be gone.
func (a api) awaitServer(id, status string) {
	a.t.Helper()
	for range 300 {
		if a.get("/v2.1/servers/"+id).text("status") == status {
			return
		}
		time.Sleep(a.interval / 2)
	}
	a.t.Errorf("server %s never became %q", id, status)
}

func (a api) bootServer(name string, fields object) string {
	a.t.Helper()
	fields["name"], fields["networks"] = name, []object{{"uuid": a.idOf("/v2.0/networks", "private")}}
	fields["imageRef"], fields["flavorRef"] = a.idOf("/v2/images", "ubuntu-22.04"), a.idOf("/v2.1/flavors", "m1.small")
	id := a.create("/v2.1/servers", fields).id()
	a.awaitServer(id, "ACTIVE")
	return id
}

func (a api) portOf(serverID string) string {
	return a.list("/v2.0/ports?device_id=" + serverID)[0].id()
}

// newUser makes a user with an empty project of the same name.
func (b *backend) newUser(t testing.TB) api {
	name := uniqueName()
	if admin := b.as(t, "admin"); b.isLab {
		project := admin.create("/v3/projects", object{"name": name, "domain_id": "default"})
		user := admin.create("/v3/users", object{"name": name, "password": name + "-password", "domain_id": "default"})
		admin.must(http.MethodPut, "/v3/projects/"+project.id()+"/users/"+user.id()+"/roles/"+admin.idOf("/v3/roles", "member"), nil)
	}
	return b.as(t, name)
}

func uniqueName() string { return "t" + strings.ToLower(rand.Text()[:9]) }
