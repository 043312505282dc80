package jujutest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/juju"
)

// Fault disturbs the calls that it matches. Refuse, LoseReply and LandAfter
// close the whole socket. Status becomes an error frame: 401, 403, 404, 409 and
// 501 with Juju's code for the same, 429 and 503 with "upgrade in progress", and
// any other with no code.
type Fault = fake.Fault

// Request is one call, logins and pings included. Path is its facade, and
// Query holds "model" if it came on a model's socket.
type Request = fake.Request

// The releases whose behaviour the fake has.
const (
	Version36 = "3.6.14"
	Version40 = "4.0.12"
)

// Config describes a fake. The zero value is Juju 3.6 on loopback.
type Config struct {
	// InMemory uses no socket, so that the fake works inside testing/synctest.
	InMemory bool
	// Version is the release to report. From "4" on, it behaves as [Version40].
	Version string
	// Password is the admin user's. It has a default.
	Password rackwright.Secret
	// With ClientID and ClientSecret, or SessionToken, the fake is JAAS: it takes
	// no password, and closes a socket that goes 90 seconds without a ping.
	ClientID     string
	ClientSecret rackwright.Secret
	SessionToken rackwright.Secret
	// SettleTime is how long a change takes. The default is 20 ms.
	SettleTime time.Duration
	// OnExchange sees the frames of each call that is answered, secrets included.
	// It may be called concurrently.
	OnExchange func(request, reply []byte)
}

// Server is a running fake. It is safe for concurrent use.
type Server struct {
	// URL is like "https://127.0.0.1:41234". In memory it is never dialled.
	URL string
	// CACert is the PEM text of the controller's CA.
	CACert string
	// UUID is the controller's.
	UUID string

	config   Config
	injector fake.Injector
	tasks    *fake.Server // for its background work only
	front    *front

	mu       sync.Mutex
	world    *world
	sockets  map[*socket]bool
	handlers map[string]Handler
}

// NewServer starts a fake. Like httptest, it panics if it cannot listen.
func NewServer(config Config) *Server {
	config.Version = cmp.Or(config.Version, Version36)
	config.Password = cmp.Or(config.Password, rackwright.NewSecret("jujutest-password"))
	config.SettleTime = cmp.Or(config.SettleTime, 20*time.Millisecond)
	s := &Server{
		UUID: controllerUUID, config: config, tasks: fake.NewServer(nil, nil), world: newWorld(config),
		sockets: map[*socket]bool{}, handlers: map[string]Handler{},
	}
	s.front = newFront(config.InMemory, "juju.invalid:17070")
	s.URL = s.front.url
	s.CACert = s.front.serve(s.tasks, http.HandlerFunc(s.upgrade), "localhost", "juju-apiserver", "juju-mongodb", "anything")
	return s
}

// Close stops the fake and all its background work.
func (s *Server) Close() {
	_ = s.front.http.Close()
	s.tasks.Close()
}

// ClientConfig returns settings that reach the fake, with short waits.
func (s *Server) ClientConfig() juju.Config {
	config := juju.Config{
		Addresses: []string{s.URL}, TLS: rackwright.TLS{CACert: s.CACert}, ControllerUUID: s.UUID,
		PollInterval: max(s.config.SettleTime/4, time.Millisecond),
		Transport:    rackwright.Transport{Retry: rackwright.Retry{MinWait: time.Millisecond, MaxWait: 10 * time.Millisecond}},
	}
	switch {
	case s.config.ClientID != "":
		config.ClientID, config.ClientSecret = s.config.ClientID, s.config.ClientSecret
	case !s.config.SessionToken.IsZero():
		config.SessionToken = s.config.SessionToken
	default:
		config.Username, config.Password = adminUser, s.config.Password
	}
	if s.config.InMemory {
		config.Dialer = s.Dial
	}
	return config
}

// Dial connects to the fake, whatever the address. It suits [juju.Config.Dialer].
func (s *Server) Dial(ctx context.Context, _, _ string) (net.Conn, error) {
	return s.front.dial(ctx)
}

// Inject adds a fault. Where several would strike, the earliest added does.
func (s *Server) Inject(fault Fault) { s.injector.Inject(fault) }

// ClearFaults removes all faults.
func (s *Server) ClearFaults() { s.injector.ClearFaults() }

// Requests returns the calls received so far, disturbed ones included.
func (s *Server) Requests() []Request { return s.injector.Requests() }

// ClearRequests empties the log of calls.
func (s *Server) ClearRequests() { s.injector.ClearRequests() }

// Connections returns the number of open sockets.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sockets)
}

// DropConnections closes every socket, as a controller's restart does.
func (s *Server) DropConnections() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for socket := range s.sockets {
		socket.drop()
	}
}

// Handler answers a call with a response that encoding/json encodes, or with an
// error. Its context ends with the socket.
type Handler func(ctx context.Context, params json.RawMessage) (response any, err error)

// Handle has handler answer a method in the fake's place. A facade that the
// fake lacks is offered to later logins, as version 1.
func (s *Server) Handle(facade, method string, handler Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[facade+"."+method] = handler
	if _, known := s.world.facades[facade]; !known && facade != "Admin" {
		s.world.facades[facade] = offer{versions: []int{1}, controller: true, model: true}
	}
}

// Error is an error with one of Juju's codes, for a [Handler] to return.
type Error struct {
	Message string `json:"message"`
	Code    string `json:"code"`
	// Info is a JSON object with details, if there are any.
	Info json.RawMessage `json:"info,omitempty"`
}

func (e *Error) Error() string { return e.Message }

func errorf(code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func notFound(format string, args ...any) *Error {
	return errorf("not found", format+" not found", args...)
}

func denied() *Error { return errorf("unauthorized access", "permission denied") }
