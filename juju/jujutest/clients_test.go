package jujutest_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/testenv"
	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/juju/internal/schema"
	"github.com/rackwright/rackwright/juju/jujutest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, config jujutest.Config) (*jujutest.Server, *juju.Client) {
	server := jujutest.NewServer(config)
	t.Cleanup(server.Close)
	client := must(juju.New(server.ClientConfig()))
	t.Cleanup(func() { _ = client.Close() })
	return server, client
}

func TestJujulib(t *testing.T) {
	script := filepath.Join(testenv.Var(t, "RACKWRIGHT_JUJULIB_DIR"), "status.js")
	for _, version := range []string{jujutest.Version36, jujutest.Version40} {
		server, client := start(t, jujutest.Config{Version: version, OnExchange: schema.Watch(t, version)})
		model := must(client.Models.Open(t.Context(), server.AddModel("prod", juju.ModelMachines)))
		must(model.Applications.Deploy(t.Context(), juju.ApplicationSpec{Charm: "ubuntu"}, juju.DeployOptions{}))
		must(model.Applications.WaitReady(t.Context(), "ubuntu", juju.WaitOptions{}))

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		node := exec.CommandContext(ctx, testenv.Program(t, "node"), script)
		node.Env = append(os.Environ(), "JUJU_CONTROLLER_ADDRESSES="+client.URL(), "JUJU_CA_CERT="+server.CACert,
			"JUJU_USERNAME=admin", "JUJU_PASSWORD="+server.ClientConfig().Password.Reveal())
		output, err := node.CombinedOutput()
		cancel()
		want := fmt.Sprintf(`{"version":%q,"models":{"controller":[],"prod":["ubuntu/0 active"]}}`, version)
		if err != nil || strings.TrimSpace(string(output)) != want {
			t.Errorf("jujulib: %v\n got %s\nwant %s", err, output, want)
		}
	}
}

// rawSocket sends frames as they are.
type rawSocket struct {
	t  *testing.T
	ws *websocket.Conn
}

func openRaw(t *testing.T, server *jujutest.Server, path string) rawSocket {
	transport := &http.Transport{DialContext: server.Dial, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	ws, _, err := websocket.Dial(t.Context(), server.URL+path, &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}}) //nolint:bodyclose // the library owns it
	must(ws, err).SetReadLimit(-1)
	t.Cleanup(func() { _ = ws.CloseNow() })
	return rawSocket{t, ws}
}

func (s rawSocket) call(frame string) string {
	must(0, s.ws.Write(s.t.Context(), websocket.MessageText, []byte(frame)))
	_, reply, err := s.ws.Read(s.t.Context())
	return string(must(reply, err))
}

// The recordings are real clients' requests. The fake takes all but those for
// watchers and the Charms facade, which it lacks.
func TestRecordedClients(t *testing.T) {
	lacking := []string{"WatchAll", "Next", "Stop", "GetModelConstraints", "ResolveCharms", "AddCharm"}
	for name, version := range map[string]string{
		"jujulib-9.1.0-offered-3.6": jujutest.Version36, "jujulib-9.1.0-offered-4.0": jujutest.Version40,
		"python-libjuju-3.5.2.0-offered-3.6": jujutest.Version36,
	} {
		t.Run(name, func(t *testing.T) {
			server, client := start(t, jujutest.Config{Version: version, Password: rackwright.NewSecret("not-a-real-password")})
			check := schema.Watch(t, version)
			must(client.Clouds.Create(t.Context(), juju.CloudSpec{Name: "maas1", Type: "maas", AuthTypes: []string{"oauth1"}}, juju.CreateCloudOptions{}))
			must(0, client.Credentials.Create(t.Context(), juju.CredentialSpec{Cloud: "maas1", Name: "cred1", AuthType: "oauth1"}))
			var socket rawSocket
			for line := range strings.Lines(string(must(os.ReadFile("testdata/" + name + ".jsonl")))) {
				var entry struct{ Event, Path, Raw, Request string }
				must(0, json.Unmarshal([]byte(line), &entry))
				if entry.Event == "upgrade" {
					if entry.Path != "/api" {
						entry.Path = "/model/" + must(client.Models.Get(t.Context(), "demo")).UUID + "/api"
					}
					socket = openRaw(t, server, entry.Path)
					continue
				}
				must(0, json.Unmarshal([]byte(entry.Raw), &entry))
				reply := socket.call(entry.Raw)
				if refused := strings.Contains(reply, `"error":`); refused != slices.Contains(lacking, entry.Request) {
					t.Errorf("%s gave %s", entry.Request, reply)
				} else if !refused && check != nil {
					check([]byte(entry.Raw), []byte(reply))
				}
			}
			if state := strings.Join(server.State(), "\n"); !strings.Contains(state, "unit admin/demo/web/0") {
				t.Errorf("nothing was deployed:\n%s", state)
			}
		})
	}
}

func TestTraps(t *testing.T) {
	server, _ := start(t, jujutest.Config{Version: jujutest.Version40})
	const login = `"type":"Admin","version":3,"request":"Login","params":{"auth-tag":"user-admin","credentials":"jujutest-password"}`
	controller, model := openRaw(t, server, "/api"), openRaw(t, server, "/model/"+server.AddModel("m", juju.ModelMachines)+"/api")
	for _, c := range []struct {
		socket      rawSocket
		frame, want string
	}{
		{controller, `"type":"Admin","version":3,"request":"Login","params":{"auth-tag":"user-admin"}`, `"response":{"discharge-required"`},
		{controller, `"type":"Cloud","version":8,"request":"Clouds"`, `"error-code":"not implemented"`},
		{controller, login, `"server-version":"4.0.12"`},
		{controller, `"type":"Client","version":8,"request":"FullStatus"`, `"error-code":"not supported"`},
		{controller, `"type":"ModelManager","version":11,"request":"CreateModel","params":{"name":"a","owner-tag":"user-admin"}`, `"error-code":"not valid"`},
		{openRaw(t, server, "/model/unknown/api"), login, `"error-code":"model not found"`},
		{model, login, `"model-tag"`},
		{model, `"type":"Client","version":7,"request":"FullStatus"`, `"error-code":"not implemented"`},
		{model, `"type":"Client","version":8,"request":"FullStatus","params":{"patterns":["web"]}`, `"error-code":"not implemented"`},
		{model, `"type":"Application","version":22,"request":"DestroyUnit","params":{"units":[{"unit-tag":"unit-a-0"}]}`, `does not exist","code":""`},
	} {
		if reply := c.socket.call(`{"request-id":1,` + c.frame + "}"); !strings.Contains(reply, c.want) {
			t.Errorf("%s\n got %s\nwant %s", c.frame, reply, c.want)
		}
	}
}

func TestJAASDropsASocketThatDoesNotPing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, _ := start(t, jujutest.Config{InMemory: true, SessionToken: rackwright.NewSecret("token")})
		socket := openRaw(t, server, "/api")
		socket.call(`{"request-id":1,"type":"Admin","version":4,"request":"LoginWithSessionToken","params":{"session-token":"token"}}`)
		time.Sleep(89 * time.Second)
		socket.call(`{"request-id":2,"type":"Cloud","version":7,"request":"Clouds"}`)
		time.Sleep(2 * time.Second)
		if server.Connections() != 0 {
			t.Error("the socket is still open")
		}
	})
}
