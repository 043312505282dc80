package incustest

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/internal/tlsconf"
)

type (
	// Fault disturbs the requests that it matches.
	Fault = fake.Fault
	// Request is one request that the server received.
	Request = fake.Request
)

// Config describes the fake. The zero value is a cluster of three on loopback.
type Config struct {
	// InMemory opens no socket, so that the server works inside synctest. Every
	// client is then trusted.
	InMemory bool
	// Members is the size of the cluster. The default is 3.
	Members int
	// Standalone makes one server, m1, that is not clustered.
	Standalone bool
	// Modern behaves as Incus 7 does rather than 6.0.4: /wait answers with the
	// operation, the second phase sets the description, tunnel addresses are
	// member keys, bridge keys are documented, and lists honour the member.
	Modern bool
	// BuildTime is how long a network's second phase takes, and OperationTime
	// how long an operation does. Both default to 2 ms.
	BuildTime     time.Duration
	OperationTime time.Duration
	// OnBoot is called when an instance first starts. Incus never learns how
	// user data fared, so its error shows only in [Server.BootError].
	OnBoot func(hostname string, userData []byte) error
	// OnExec runs a command. Without it, only "true", "false" and "echo" exist.
	OnExec func(instance string, args []string) (stdout, stderr string, exitCode int)
}

// Server is a fake Incus. It is safe for concurrent use.
type Server struct {
	// URL is the first member's address.
	URL string

	config                Config
	front                 *fake.Server
	serverPEM, serverHash string
	clientPEM             string
	clientKey             rackwright.Secret

	mu         sync.Mutex
	members    []*member
	networks   map[string]*staged
	pools      map[string]*staged
	projects   map[string]*project
	operations map[string]*operation
	trusted    map[string]*wireCertificate
	serial     int
	nextFails  string
}

// NewServer starts a fake. Close it when done.
func NewServer(config Config) *Server {
	config.BuildTime = cmp.Or(config.BuildTime, 2*time.Millisecond)
	config.OperationTime = cmp.Or(config.OperationTime, 2*time.Millisecond)
	if config.Members = cmp.Or(config.Members, 3); config.Standalone {
		config.Members = 1
	}
	s := &Server{
		config: config, networks: map[string]*staged{}, pools: map[string]*staged{}, projects: map[string]*project{},
		operations: map[string]*operation{}, trusted: map[string]*wireCertificate{},
	}
	s.front = fake.NewServer(s.routes(), nil)
	tlsConfig := s.issueCertificates()
	for range config.Members {
		m := s.addMember()
		if !config.InMemory {
			m.url = s.front.Listen(tlsConfig)
		}
	}
	s.URL = s.members[0].url
	s.seed()
	return s
}

func (s *Server) issueCertificates() *tls.Config {
	s.serverHash = strings.Repeat("0", 64)
	if s.config.InMemory {
		return nil
	}
	// As on a real cluster, the certificate does not name the address that is dialled.
	server, _ := fake.NewCertificate("m1")
	s.serverPEM, s.serverHash = encodePEM("CERTIFICATE", server.Leaf.Raw), tlsconf.Fingerprint(server.Leaf.Raw)
	client, _ := fake.NewCertificate("client")
	key, _ := x509.MarshalPKCS8PrivateKey(client.PrivateKey) // an ECDSA key always marshals
	s.clientPEM, s.clientKey = encodePEM("CERTIFICATE", client.Leaf.Raw), rackwright.NewSecret(encodePEM("PRIVATE KEY", key))
	s.trust(client.Leaf, wireCertificate{Name: "incustest"})
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{server}, ClientAuth: tls.RequestClientCert}
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func (s *Server) seed() {
	root := newProject("default", map[string]string{"features.networks": "true"})
	root.profiles["default"].Devices = devices{"root": {"type": "disk", "path": "/", "pool": "default"}}
	s.projects["default"] = root
	s.pools["default"] = s.builtEverywhere("default", "dir", map[string]string{})
	s.AddImage("busybox")
}

// ClientConfig returns the settings of a trusted client of the first member.
func (s *Server) ClientConfig() incus.Config { return s.ClientConfigFor("m1") }

// ClientConfigFor is ClientConfig for a client that connects to the named member.
func (s *Server) ClientConfigFor(member string) incus.Config {
	s.mu.Lock()
	defer s.mu.Unlock()
	config := incus.Config{URL: s.mustMember(member).url, PollInterval: 5 * time.Millisecond}
	config.Transport.Retry = rackwright.Retry{MinWait: time.Millisecond, MaxWait: 5 * time.Millisecond}
	if s.config.InMemory {
		config.Transport.HTTPClient = &http.Client{Transport: s.front}
	} else {
		config.ClientCert, config.ClientKey, config.ServerCert = s.clientPEM, s.clientKey, s.serverPEM
	}
	return config
}

// ListenUnix also serves the first member on a unix socket, where every client
// is trusted.
func (s *Server) ListenUnix(path string) error {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "unix", path)
	if err != nil {
		return fmt.Errorf("incustest: %w", err)
	}
	s.front.Serve(listener)
	return nil
}

// Close stops the server and its background work.
func (s *Server) Close() { s.front.Close() }

// Inject adds a fault.
func (s *Server) Inject(fault Fault) { s.front.Inject(fault) }

// ClearFaults removes all faults.
func (s *Server) ClearFaults() { s.front.ClearFaults() }

// Requests returns the requests received so far.
func (s *Server) Requests() []Request { return s.front.Requests() }

// ClearRequests empties the log of requests.
func (s *Server) ClearRequests() { s.front.ClearRequests() }

// String names the server, and keeps fmt from printing its state.
func (s *Server) String() string { return "incustest.Server " + s.URL }

// GoString is String, for %#v.
func (s *Server) GoString() string { return s.String() }

// unlocked lets other requests in while work blocks.
func (s *Server) unlocked(work func()) {
	s.mu.Unlock()
	defer s.mu.Lock()
	work()
}

func (s *Server) next() int {
	s.serial++
	return s.serial
}
