package incus

import (
	"errors"
	"net/url"
	"strings"

	"github.com/rackwright/rackwright/internal/endpoint"
	"github.com/rackwright/rackwright/internal/input"
)

// address is where a server listens. With a socket, base only fills the Host header.
type address struct {
	base   *url.URL
	socket string
}

func (a address) String() string {
	if a.socket != "" {
		return "unix://" + a.socket
	}
	return a.base.String()
}

func parseAddress(raw string, callerDials bool) (address, error) {
	if socket, ok := socketPath(input.Value(raw)); ok {
		if socket == "" || socket == "/" {
			return address{}, errors.New(`names no socket; write it like "unix:///var/lib/incus/unix.socket", or let ConfigFromEnv find it`)
		}
		return address{base: &url.URL{Scheme: "http", Host: "unix.socket"}, socket: socket}, nil
	}
	rules := endpoint.Rules{
		Example: "https://incus.example.com:8443", Schemes: []string{"https"},
		BasePath: func(path string) string { return endpoint.CutAt(path, "/1.0", "/ui") },
	}
	if callerDials {
		rules.Schemes = append(rules.Schemes, "http")
	}
	base, err := endpoint.Parse(raw, rules)
	if err == nil && base.Scheme == "https" && base.Port() == "" {
		base.Host += ":8443"
	}
	return address{base: base}, err
}

// socketPath recognises "unix:///path", "unix:/path" and "/path".
func socketPath(text string) (path string, ok bool) {
	if scheme, rest, found := strings.Cut(text, ":"); found && strings.EqualFold(scheme, "unix") {
		return strings.TrimPrefix(rest, "//"), true
	}
	// Two slashes in a row are the remains of a scheme.
	return text, strings.HasPrefix(text, "/") && !strings.Contains(text, "//")
}
