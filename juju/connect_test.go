package juju_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/juju/jujutest"
)

func (w world) login(tune func(*juju.Config)) error {
	return errOf(connect(w.T, w.server, tune).client.Controller(w.ctx))
}

func TestTLSThroughAnAddressThatTheCertificateLacks(t *testing.T) {
	w := start(t, jujutest.Config{})
	client := must(juju.Dial(w.ctx, w.server.ClientConfig()))
	defer client.Close()
	equal(t, must(client.Controller(w.ctx)), juju.Controller{
		UUID: w.server.UUID, Version: "3.6.14", User: "admin", Access: "superuser",
		Addresses: []string{"controller-service.controller-jujutest.svc.cluster.local:17070"},
	})
	equal(t, client.URL(), "wss"+w.server.URL[len("https"):])

	w.server.ClearRequests()
	_, otherCA := fake.NewCertificate("juju-apiserver")
	for _, options := range []rackwright.TLS{{}, {CACert: otherCA}, {CACert: w.server.CACert, ServerName: "127.0.0.1"}} {
		fails(t, w.login(func(c *juju.Config) { c.TLS = options }), rackwright.ErrInvalid, "not trusted", "JUJU_CA_CERT")
	}
	equal(t, len(w.server.Requests()), 0)
}

func TestWrongServers(t *testing.T) {
	w := start(t, jujutest.Config{})
	var names []string
	var mu sync.Mutex
	web := httptest.NewUnstartedServer(http.RedirectHandler(w.server.URL+"/api", http.StatusTemporaryRedirect))
	web.Config.ErrorLog = log.New(io.Discard, "", 0)
	web.TLS = &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		mu.Lock()
		defer mu.Unlock()
		names = append(names, hello.ServerName)
		return nil, nil
	}}
	web.StartTLS()
	defer web.Close()
	plain := httptest.NewServer(http.NotFoundHandler())
	defer plain.Close()

	fails(t, w.login(func(c *juju.Config) { c.Addresses, c.PublicHostname = []string{web.URL}, "juju.example.com" }), rackwright.ErrInvalid)
	mu.Lock()
	equal(t, names, []string{"juju-apiserver", "juju.example.com"})
	mu.Unlock()
	fails(t, w.login(func(c *juju.Config) { c.Addresses, c.TLS = []string{web.URL}, rackwright.TLS{InsecureSkipVerify: true} }), rackwright.ErrInvalid, "HTTP 307")
	fails(t, w.login(func(c *juju.Config) { c.Addresses = []string{plain.Listener.Addr().String()} }), rackwright.ErrInvalid, "does not speak TLS")
	equal(t, len(w.server.Requests()), 0)
}

// network sends each made-up host to the fake, a refusal or a black hole.
type network struct {
	server *jujutest.Server
	mu     sync.Mutex
	up     []string
	dials  []string
}

func (n *network) dial(ctx context.Context, _, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	n.mu.Lock()
	n.dials = append(n.dials, host)
	up := slices.Contains(n.up, host)
	n.mu.Unlock()
	switch {
	case up:
		return n.server.Dial(ctx, "", "")
	case host == "hole":
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return nil, fake.Refused()
}

// change sets the hosts that answer, and returns those dialled since last time.
func (n *network) change(up ...string) (dials []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	dials, n.dials, n.up = n.dials, nil, up
	return dials
}

func TestAddressesRaceAndTheWinnerIsKept(t *testing.T) {
	inBubble(t, jujutest.Config{}, func(w world) {
		n := &network{server: w.server, up: []string{"a", "b"}}
		client := connect(w.T, w.server, func(c *juju.Config) { c.Addresses, c.Dialer = []string{"hole", "down", "a", "b"}, n.dial }).client
		began := time.Now()
		must(client.Controller(w.ctx))
		equal(w, []any{time.Since(began), client.URL(), n.change("a", "b")}, []any{50 * time.Millisecond, "wss://a:17070", []string{"hole", "down", "a"}})

		w.server.DropConnections()
		collect(client.Models.List(w.ctx))
		equal(w, n.change("b"), []string{"a"})

		w.server.DropConnections()
		collect(client.Models.List(w.ctx))
		equal(w, client.URL(), "wss://b:17070")
	})
}

func TestUnreachable(t *testing.T) {
	inBubble(t, jujutest.Config{}, func(w world) {
		n := &network{server: w.server}
		began := time.Now()
		err := w.login(func(c *juju.Config) { c.Addresses, c.Dialer = []string{"hole,down"}, n.dial })
		fails(w, err, rackwright.ErrUnavailable, "down:17070: connection refused", "hole:17070", "gave up after 30s")
		equal(w, []any{time.Since(began), errors.Is(err, context.DeadlineExceeded)}, []any{30 * time.Second, false})

		n.change("a")
		fails(w, w.login(func(c *juju.Config) { c.Addresses, c.Dialer, c.TLS = []string{"down", "a"}, n.dial, rackwright.TLS{} }), rackwright.ErrInvalid, "not trusted")
		equal(w, n.change(), []string{"down", "a"}) // not retried
	})
}

func TestLoginFailures(t *testing.T) {
	inBubble(t, jujutest.Config{}, func(w world) {
		fails(w, w.login(func(c *juju.Config) { c.Password = rackwright.NewSecret("wrong") }), rackwright.ErrUnauthorized, "invalid entity name or password")
		equal(w, w.count("Login"), 1)
		fails(w, w.login(func(c *juju.Config) { c.Username = "al@example.com" }), rackwright.ErrUnauthorized, "macaroon discharge", "client credentials")
		fails(w, w.login(func(c *juju.Config) {
			c.Password, c.ClientID, c.ClientSecret = rackwright.Secret{}, "id", rackwright.NewSecret("secret")
		}), rackwright.ErrUnsupported, "only JAAS")
		fails(w, errOf(w.client.Models.Open(w.ctx, "99999999-0000-4000-8000-000000000000")), rackwright.ErrNotFound)

		moved := w.server.AddModel("moved", juju.ModelMachines)
		ok(w.server.MigrateModel("moved", "new.example.com"))
		fails(w, errOf(w.client.Models.Open(w.ctx, moved)), rackwright.ErrConflict, "migrated", "new.example.com:17070")
		w.refuse("Admin", "Login", &jujutest.Error{Code: "redirection required", Message: "go elsewhere"})
		fails(w, errOf(w.client.Controller(w.ctx)), rackwright.ErrUnsupported, "never follow")
	})
}

func TestVersions(t *testing.T) {
	for version, supported := range map[string]bool{"2.9.47": false, "3.1.8": false, "3.3.0": true, "3.10.1": true, "4.0-beta7": true} {
		inBubble(t, jujutest.Config{Version: version, OnExchange: unchecked}, func(w world) {
			if err := errOf(w.client.Controller(w.ctx)); !supported {
				fails(w, err, rackwright.ErrUnsupported, version, "3.3 or later")
			} else if err != nil {
				w.Error(err)
			}
		})
	}
}

func TestFacadeNegotiation(t *testing.T) {
	var last struct{ Version int }
	inBubble(t, jujutest.Config{OnExchange: func(request, _ []byte) { ok(json.Unmarshal(request, &last)) }}, func(w world) {
		w.answer("Admin", "Login", `{"server-version":"5.0.0","facades":[{"name":"ModelManager","versions":[9,10,12,2]},
			{"name":"Cloud","versions":[9]},{"name":"Secrets","versions":[2,10,1]}]}`)
		_, _ = w.client.Models.Get(w.ctx, "m")
		equal(w, last.Version, 10)
		_ = w.client.Do(w.ctx, juju.Request{Facade: "Secrets", Method: "ListSecrets"}, nil)
		equal(w, last.Version, 10)
		w.server.ClearRequests()
		fails(w, errOf(w.client.Clouds.Get(w.ctx, "c")), rackwright.ErrUnsupported, "[9]", "7 to 8")
		fails(w, w.client.Do(w.ctx, juju.Request{Facade: "Client", Method: "FullStatus"}, nil), rackwright.ErrUnsupported, "no facade Client")
		equal(w, len(w.server.Requests()), 0)
	})
}

func TestJAAS(t *testing.T) {
	secret := rackwright.NewSecret("jaas-secret")
	for user, config := range map[string]jujutest.Config{"robot@serviceaccount": {ClientID: "robot", ClientSecret: secret}, "admin": {SessionToken: secret}} {
		inBubble(t, config, func(w world) {
			equal(w, must(w.client.Models.Create(w.ctx, juju.ModelSpec{Name: "m"})).Owner, user)
			time.Sleep(9 * time.Minute) // JAAS drops a socket after 90 seconds without a ping
			equal(w, w.server.Connections(), 1)
			fails(w, w.login(func(c *juju.Config) {
				if c.ClientID != "" {
					c.ClientSecret = rackwright.NewSecret("wrong")
				} else {
					c.SessionToken = rackwright.NewSecret("wrong")
				}
			}), rackwright.ErrUnauthorized)
		})
	}
}

func TestKeepAliveIdlingAndClose(t *testing.T) {
	inBubble(t, jujutest.Config{}, func(w world) {
		must(w.client.Controller(w.ctx))
		time.Sleep(11 * time.Minute)
		equal(w, w.server.Connections(), 0)

		must(w.client.Controller(w.ctx))
		w.server.Inject(jujutest.Fault{Match: method("Ping"), Delay: time.Hour})
		time.Sleep(61 * time.Second)
		equal(w, w.server.Connections(), 0)

		model := w.model(juju.ModelMachines)
		ok(w.client.Close())
		fails(w, model.Applications.WaitGone(w.ctx, "web", noOptions), rackwright.ErrInvalid, "closed")
		fails(w, errOf(w.client.Controller(w.ctx)), rackwright.ErrInvalid, "closed")
	})
}
