package juju

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/tlsconf"
)

const system = "juju"

// Config says how to reach a controller and log in. Give one kind of login: a
// user name and password, a JAAS client id and secret, or a JAAS session token.
type Config struct {
	// Addresses are raced, and the first to answer is kept. Each is "host:port",
	// "host" (port 17070), or an https:// or wss:// URL.
	Addresses []string

	Username string
	Password rackwright.Secret
	// ClientID and ClientSecret belong to a JAAS service account.
	ClientID     string
	ClientSecret rackwright.Secret
	// SessionToken is what "juju login" stores for JAAS.
	SessionToken rackwright.Secret

	// TLS holds the controller's CA. With a CA, the name to expect defaults to
	// "juju-apiserver", which every controller's certificate has, so that any
	// address verifies, a load balancer's included.
	TLS rackwright.TLS
	// PublicHostname is the name in the controller's publicly signed
	// certificate, if it has one. It is tried when the CA does not match.
	PublicHostname string
	// Dialer opens the connections that TLS then runs over, as a tunnel does.
	Dialer func(ctx context.Context, network, address string) (net.Conn, error)
	// Transport is as for the other clients, except that MaxReplyBytes defaults
	// to 256 MiB, since a large model's status is one reply.
	Transport rackwright.Transport
	// ConnectTimeout bounds dialling and logging in. The default is 30 seconds.
	ConnectTimeout time.Duration
	// KeepAlive is the time between pings. A socket is given up when a ping
	// meets that long a silence. The default is 30 seconds.
	KeepAlive time.Duration
	// PollInterval is the time between a wait's polls. The default is 5 seconds.
	PollInterval time.Duration
	Logger       *slog.Logger

	// Model is the model that [ModelService.Open] opens when given no name.
	Model string
	// ControllerName and ControllerUUID help to find a controller in Kubernetes.
	// The client itself does not use them.
	ControllerName string
	ControllerUUID string
	// Proxy is the CLI's way to a controller inside Kubernetes, or nil. The
	// client does not use it: package juju/kube makes a Dialer of it, and
	// workflow.ConnectJujuController does so when needed.
	Proxy *KubernetesProxy
}

// KubernetesProxy is the proxy-config that Juju stores for a controller with no
// address outside its cluster. Its token may port-forward and little else.
type KubernetesProxy struct {
	// URL is the Kubernetes API server's.
	URL string
	// CACert is the cluster's CA, not the controller's.
	CACert    string
	Token     rackwright.Secret
	Namespace string
	Service   string
	Port      int
}

// Validate reports all that is wrong with the settings. It does no I/O.
func (c Config) Validate() error {
	var problems input.Problems
	_, err := parseAddresses(c.Addresses)
	problems.Add("Addresses", err)
	c.checkLogin(&problems)
	_, err = tlsconf.New(c.TLS)
	problems.Add("TLS", err)
	t := c.Transport
	if t.HTTPClient != nil && (c.TLS != rackwright.TLS{} || c.Dialer != nil || c.PublicHostname != "") {
		problems.Addf("Transport.HTTPClient", "cannot be combined with TLS, PublicHostname or Dialer, which it would ignore; set them on that client's transport")
	}
	if min(t.Retry.MinWait, t.Retry.MaxWait, t.RequestTimeout) < 0 || t.Retry.Attempts < 0 || t.MaxReplyBytes < 0 {
		problems.Addf("Transport", "limits cannot be negative; leave one at zero for its default")
	}
	if strings.ContainsFunc(t.UserAgent, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		problems.Addf("Transport.UserAgent", "cannot hold control characters")
	}
	if min(c.ConnectTimeout, c.KeepAlive, c.PollInterval) < 0 {
		problems.Addf("", "ConnectTimeout, KeepAlive and PollInterval cannot be negative; leave one at zero for its default")
	}
	return problems.Err(system, "configure client")
}

func (c Config) checkLogin(problems *input.Problems) {
	password, session := !c.Password.IsZero(), !c.SessionToken.IsZero()
	client := c.ClientID != "" || !c.ClientSecret.IsZero()
	user := input.Value(c.Username)
	switch {
	case password && (client || session) || client && session:
		problems.Addf("", "give only one of Password, ClientID with ClientSecret, and SessionToken")
	case client && input.Value(c.ClientID) == "":
		problems.Addf("ClientID", "is needed with ClientSecret")
	case client && c.ClientSecret.IsZero():
		problems.Addf("ClientSecret", "is needed with ClientID")
	case client || session:
	case user == "":
		problems.Addf("Username", "is empty; give a user name and password, or a JAAS client id and secret")
	case !userName.MatchString(user):
		// Not quoted: it may be a password in the wrong setting.
		problems.Addf("Username", `is not a Juju user name, which is like "admin" or "al@example.com"`)
	case !password:
		problems.Addf("Password", "is empty. After \"juju login\" the CLI keeps a macaroon in place of the password, "+
			"which this client cannot use; set Password or JUJU_PASSWORD")
	}
}

func (c Config) withDefaults() Config {
	t := &c.Transport
	t.Retry.Attempts = cmp.Or(t.Retry.Attempts, 5)
	t.Retry.MinWait = cmp.Or(t.Retry.MinWait, 250*time.Millisecond)
	t.Retry.MaxWait = cmp.Or(t.Retry.MaxWait, 30*time.Second)
	t.RequestTimeout = cmp.Or(t.RequestTimeout, time.Minute)
	t.MaxReplyBytes = cmp.Or(t.MaxReplyBytes, 256<<20)
	t.UserAgent = strings.TrimSpace(t.UserAgent + " rackwright")
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, 30*time.Second)
	c.KeepAlive = cmp.Or(c.KeepAlive, 30*time.Second)
	c.PollInterval = cmp.Or(c.PollInterval, 5*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.Username, c.ClientID = input.Value(c.Username), input.Value(c.ClientID)
	c.PublicHostname = input.Value(c.PublicHostname)
	return c
}
