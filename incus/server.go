package incus

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/rackwright/rackwright"
)

// Server describes the server that answered.
type Server struct {
	// Name is the member's name in a cluster, and otherwise the host name.
	Name      string
	Version   string
	Clustered bool
	// Addresses are where it listens for HTTPS, as "host:port".
	Addresses     []string
	Architectures []string
	// Certificate is its PEM certificate, which a whole cluster shares.
	Certificate string
	Fingerprint string
	// Extensions names the API's features.
	Extensions []string
}

// HasExtension reports whether the server has an API feature.
func (s Server) HasExtension(name string) bool { return slices.Contains(s.Extensions, name) }

var (
	memberNetworkKeys = []string{"bgp.ipv4.nexthop", "bgp.ipv6.nexthop", "bridge.external_interfaces", "parent"}
	localTunnelKey    = regexp.MustCompile(`^tunnel\.[^.]+\.(interface|local)$`)
)

// IsMemberNetworkKey reports whether the server keeps a network's config key
// for each cluster member, rather than once.
func (s Server) IsMemberNetworkKey(key string) bool {
	// No API extension announces the tunnel keys' move, made in 6.0.5 and 6.15.
	return slices.Contains(memberNetworkKeys, key) || localTunnelKey.MatchString(key) && s.since(5, 15)
}

// since reports whether the server is at least 6.0.patch in the long-term
// line, or 6.minor in the feature line.
func (s Server) since(patch, minor int) bool {
	var v [3]int
	_, _ = fmt.Sscanf(s.Version, "%d.%d.%d", &v[0], &v[1], &v[2]) // feature releases have two numbers
	return v[0] > 6 || v[0] == 6 && (v[1] >= minor || v[1] == 0 && v[2] >= patch)
}

type wireServer struct {
	Auth        string   `json:"auth"`
	Extensions  []string `json:"api_extensions"`
	Environment struct {
		Name          string   `json:"server_name"`
		Version       string   `json:"server_version"`
		Clustered     bool     `json:"server_clustered"`
		Addresses     []string `json:"addresses"`
		Architectures []string `json:"architectures"`
		Certificate   string   `json:"certificate"`
		Fingerprint   string   `json:"certificate_fingerprint"`
	} `json:"environment"`
}

// Server describes the server. It is [rackwright.ErrUnauthorized] if the server
// does not trust the client, so it makes a good first call.
func (c *Client) Server(ctx context.Context) (Server, error) {
	const op = "get server"
	wire, err := get[wireServer](ctx, c, op)
	if err != nil {
		return Server{}, err
	}
	if wire.Auth != "trusted" {
		return Server{}, newError(rackwright.ErrUnauthorized, op, untrustedAdvice)
	}
	e := wire.Environment
	return Server{
		Name: e.Name, Version: e.Version, Clustered: e.Clustered, Addresses: e.Addresses, Architectures: e.Architectures,
		Certificate: e.Certificate, Fingerprint: e.Fingerprint, Extensions: wire.Extensions,
	}, nil
}
