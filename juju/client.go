package juju

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rackwright/rackwright/internal/input"
)

// Client talks to one controller. It is safe for concurrent use.
type Client struct {
	Models      *ModelService
	Clouds      *CloudService
	Credentials *CredentialService

	api    *channel
	dialer *dialer // nil over a caller's connection
}

// Controller describes a controller, as it answered the login.
type Controller struct {
	UUID string
	// Version is Juju's, such as "3.6.14".
	Version string
	// User is who is logged in, and Access that user's level on the controller,
	// such as "superuser" or "login".
	User   string
	Access string
	// Addresses are what the controller knows of itself. They are never dialled:
	// in Kubernetes they work only inside the cluster.
	Addresses []string
}

// New validates the settings and does no I/O. The first call connects.
func New(config Config) (*Client, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	d, err := newDialer(config.withDefaults())
	if err != nil {
		return nil, err
	}
	return newClient(d.channel("/api"), d), nil
}

// Dial is [New], and then connects and logs in.
func Dial(ctx context.Context, config Config) (*Client, error) {
	client, err := New(config)
	if err != nil {
		return nil, err
	}
	if _, err := client.Controller(ctx); err != nil {
		_ = client.Close()
		return nil, err
	}
	return client, nil
}

func newClient(api *channel, d *dialer) *Client {
	return &Client{
		Models: newModelService(api, d), Clouds: &CloudService{api}, Credentials: &CredentialService{api},
		api: api, dialer: d,
	}
}

// Controller connects if need be, and describes the controller.
func (c *Client) Controller(ctx context.Context) (Controller, error) {
	p, err := c.api.login(ctx, "connect")
	controller := p.Controller
	controller.Addresses = slices.Clone(controller.Addresses)
	return controller, err
}

// URL returns the address that last worked, or else the first one, as in
// "wss://10.0.0.5:17070". Over a caller's connection it is empty.
func (c *Client) URL() string {
	if c.dialer == nil {
		return ""
	}
	addresses, _ := c.dialer.ranked()
	return addresses[0]
}

// Close ends the sockets of the client and of its models; calls then fail. It
// is optional, since a socket closes by itself after ten minutes without a
// call. A caller's connection is left open.
func (c *Client) Close() error {
	if c.dialer != nil {
		c.dialer.close()
	}
	return nil
}

// Request is a call to any method of Juju's API.
type Request struct {
	// Facade and Method name it, such as "UserManager" and "UserInfo".
	Facade string
	Method string
	// Version is the facade's. Zero means the one that this package negotiates,
	// or for a facade that it does not use, the controller's newest.
	Version int
	// ID names a watcher. A watcher does not outlive its socket.
	ID string
	// Params is encoded as by encoding/json, except that a [rackwright.Secret]
	// is sent as its text, and removed from errors.
	Params any
	// Repeatable allows the call to be sent again after its reply was lost.
	Repeatable bool
	// Timeout raises the limit on one attempt, for a call that is known to block.
	Timeout time.Duration
}

// Do makes a call on the controller's socket, and decodes its response into
// result with encoding/json, unless result is nil. Errors of single items in a
// bulk response are left for the caller to find.
func (c *Client) Do(ctx context.Context, request Request, result any) error {
	return c.api.do(ctx, request, result)
}

func (ch *channel) do(ctx context.Context, request Request, result any) error {
	c := call{
		op: "call " + request.Facade + "." + request.Method, facade: request.Facade, method: request.Method,
		version: request.Version, id: request.ID, params: request.Params, effect: additive, timeout: request.Timeout,
	}
	if request.Repeatable {
		c.effect = reads
	}
	if request.Facade == "" || request.Method == "" || request.Version < 0 {
		var problems input.Problems
		problems.Addf("", "a request needs a Facade and a Method, and its Version cannot be negative")
		return problems.Err(system, c.op)
	}
	return ch.send(ctx, c, func(response jsontext.Value) *fault {
		if result != nil && len(response) > 0 && json.Unmarshal(response, result) != nil {
			return unreadable("the response does not fit the result's type")
		}
		return nil
	})
}
