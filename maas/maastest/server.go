package maastest

import (
	"cmp"
	"net/http"
	"sync"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/maas"
)

// Fault disturbs the requests that it matches. The operation of a request is in
// its query, as in Query.Get("op") == "deploy".
type Fault = fake.Fault

// Request is one request that the server received.
type Request = fake.Request

// Admin is the name of the admin user, whose key [Server.ClientConfig] has.
const Admin = "admin"

// Config sets up a server. The zero value is ready to use.
type Config struct {
	// InMemory opens no socket, so that the server works inside testing/synctest.
	// Only clients made from the server's own configurations can then reach it.
	InMemory bool
	// DeployTime, CommissionTime and ReleaseTime say how long that work takes.
	// Erasing takes ReleaseTime too. The default of each is 20 ms.
	DeployTime     time.Duration
	CommissionTime time.Duration
	ReleaseTime    time.Duration
	// PollInterval goes into client configurations. The default is 10 ms.
	PollInterval time.Duration
	// Series lists the Ubuntu series that have images, the default one first.
	// If nil, they are noble and jammy.
	Series []string
	// EraseOnRelease is the site setting that erases disks on every release.
	EraseOnRelease bool
	// VMHostsRemoved acts like a MAAS release that has dropped VM hosts.
	VMHostsRemoved bool
	// OnBoot is called when a machine becomes Deployed, with its user data out
	// of base64. An error is logged as cloud-init's report of a failure.
	OnBoot func(hostname string, userData []byte) error
}

// Server is a fake MAAS. Its methods are safe for concurrent use. Those that
// take a machine accept its system id or hostname, and panic if there is none.
type Server struct {
	// URL is like "http://127.0.0.1:34567/MAAS".
	URL string

	front *fake.Server
	mu    sync.Mutex
	state *region
}

// NewServer starts a server. Close it when done.
func NewServer(config Config) *Server {
	const brief = 20 * time.Millisecond
	config.DeployTime, config.CommissionTime = cmp.Or(config.DeployTime, brief), cmp.Or(config.CommissionTime, brief)
	config.ReleaseTime, config.PollInterval = cmp.Or(config.ReleaseTime, brief), cmp.Or(config.PollInterval, brief/2)
	if config.Series == nil {
		config.Series = []string{"noble", "jammy"}
	}
	s := &Server{URL: "http://maas.test:5240/MAAS"}
	s.state = newRegion(config, s)
	s.front = fake.NewServer(http.HandlerFunc(s.serve), nil)
	if !config.InMemory {
		s.URL = s.front.Listen(nil) + "/MAAS"
	}
	return s
}

// Close stops the server and all work on its machines.
func (s *Server) Close() { s.front.Close() }

// ClientConfig returns a configuration with the admin's key and short waits.
func (s *Server) ClientConfig() maas.Config { return s.UserConfig(Admin) }

// UserConfig is ClientConfig for the named user, who is created if new. Only
// [Admin] is an admin.
func (s *Server) UserConfig(user string) maas.Config {
	defer s.lock()()
	config := maas.Config{
		URL:          s.URL,
		APIKey:       s.state.keyOf(user),
		PollInterval: s.state.config.PollInterval,
		Transport:    rackwright.Transport{Retry: rackwright.Retry{MinWait: time.Millisecond, MaxWait: 10 * time.Millisecond}},
	}
	if s.state.config.InMemory {
		config.Transport.HTTPClient = &http.Client{Transport: s.front}
	}
	return config
}

// Inject adds a fault. Where several would strike, the earliest added does.
func (s *Server) Inject(fault Fault) { s.front.Inject(fault) }

// ClearFaults removes all injected faults.
func (s *Server) ClearFaults() { s.front.ClearFaults() }

// Requests returns the requests received so far, disturbed ones included.
func (s *Server) Requests() []Request { return s.front.Requests() }

// ClearRequests empties the request log and resets RecordsReturned.
func (s *Server) ClearRequests() {
	s.front.ClearRequests()
	defer s.lock()()
	s.state.recordsReturned = 0
}

// RecordsReturned counts the machine records in all replies so far. They are
// what a real MAAS spends its time on.
func (s *Server) RecordsReturned() int {
	defer s.lock()()
	return s.state.recordsReturned
}

func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}
