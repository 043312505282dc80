package juju

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rackwright/rackwright"
)

// clientVersion must be a version of Juju: some controllers refuse calls from
// another major version.
const clientVersion = "3.6.14"

// facadeRanges holds the versions whose wire shapes this package knows.
var facadeRanges = map[string]struct{ oldest, newest int }{
	"Action": {7, 7}, "Application": {19, 22}, "Client": {6, 8}, "Cloud": {7, 8},
	"MachineManager": {10, 11}, "ModelConfig": {3, 4}, "ModelManager": {9, 11}, "Pinger": {1, 1},
}

// peer is the other end of a connection.
type peer struct {
	Controller
	// juju4 is needed beside the facade versions, since one version number can
	// stand for two wire shapes.
	juju4 bool
	// offered lists a facade's versions.
	offered func(facade string) []int
}

// negotiate returns the newest version that both sides know.
func (p peer) negotiate(facade string) (int, *fault) {
	offered := p.offered(facade)
	known, typed := facadeRanges[facade]
	best := -1
	for _, version := range offered {
		if !typed || known.oldest <= version && version <= known.newest {
			best = max(best, version)
		}
	}
	switch {
	case best >= 0:
		return best, nil
	case len(offered) == 0:
		return 0, &fault{kind: rackwright.ErrUnsupported, message: fmt.Sprintf(
			"this connection offers no facade %s; a controller and its models offer different ones", facade)}
	}
	return 0, &fault{kind: rackwright.ErrUnsupported, message: fmt.Sprintf(
		"the controller offers versions %v of facade %s, and this client speaks %d to %d (Juju 3.3 to 4.0)",
		offered, facade, known.oldest, known.newest)}
}

type hostPort struct {
	Value string `json:"value"`
	Port  int    `json:"port"`
}

type loginResult struct {
	ServerVersion string       `json:"server-version"`
	ControllerTag string       `json:"controller-tag"`
	Servers       [][]hostPort `json:"servers"`
	Facades       []struct {
		Name     string `json:"name"`
		Versions []int  `json:"versions"`
	} `json:"facades"`
	User struct {
		Identity string `json:"identity"`
		Access   string `json:"controller-access"`
	} `json:"user-info"`
	Discharge       *struct{} `json:"discharge-required"`
	BakeryDischarge *struct{} `json:"bakery-discharge-required"`
	DischargeReason string    `json:"discharge-required-error"`
}

func loginCall(config *Config) call {
	c := call{facade: "Admin", version: 4}
	switch {
	case config.ClientID != "":
		c.method, c.params = "LoginWithClientCredentials", struct {
			ID     string            `json:"client-id"`
			Secret rackwright.Secret `json:"client-secret"`
		}{config.ClientID, config.ClientSecret}
	case !config.SessionToken.IsZero():
		c.method, c.params = "LoginWithSessionToken", struct {
			Token rackwright.Secret `json:"session-token"`
		}{config.SessionToken}
	default:
		c.method, c.version, c.params = "Login", 3, struct {
			Tag      string            `json:"auth-tag"`
			Password rackwright.Secret `json:"credentials"`
			Version  string            `json:"client-version"`
		}{userTag(config.Username), config.Password, clientVersion}
	}
	return c
}

func logIn(ctx context.Context, s *socket, config *Config) (peer, *fault) {
	c := loginCall(config)
	request, f := c.frame(peer{})
	if f != nil {
		return peer{}, f
	}
	response, err := s.roundTrip(ctx, request)
	if refusal, ok := errors.AsType[*remoteError](err); ok {
		return peer{}, loginFault(refusal, c)
	} else if err != nil {
		f = c.judge(err)
		f.message = strings.TrimSuffix("log in: "+f.message, ": ")
		return peer{}, f
	}
	var result loginResult
	if f := decode(response, &result); f != nil {
		return peer{}, f
	}
	return result.peer(config)
}

func (r loginResult) peer(config *Config) (peer, *fault) {
	// Such a login succeeds as a call, and leaves the socket logged out.
	if r.Discharge != nil || r.BakeryDischarge != nil || r.DischargeReason != "" {
		return peer{}, &fault{kind: rackwright.ErrUnauthorized, code: codeDischargeRequired, message: needsMacaroon}
	}
	major, minor, known := parseVersion(r.ServerVersion)
	if known && (major < 3 || major == 3 && minor < 3) {
		return peer{}, &fault{kind: rackwright.ErrUnsupported, message: fmt.Sprintf(
			"the controller runs Juju %s, and this client needs 3.3 or later", r.ServerVersion)}
	}
	if len(r.Facades) == 0 {
		return peer{}, unreadable("the login's reply lists no facades; check that this is a Juju controller")
	}
	facades := map[string][]int{}
	for _, facade := range r.Facades {
		facades[facade.Name] = facade.Versions
	}
	return peer{
		Controller: Controller{
			UUID: strings.TrimPrefix(r.ControllerTag, "controller-"), Version: r.ServerVersion, Addresses: joinHostPorts(r.Servers),
			User: localName(cmp.Or(strings.TrimPrefix(r.User.Identity, "user-"), config.Username)), Access: r.User.Access,
		},
		juju4:   major >= 4,
		offered: func(facade string) []int { return facades[facade] },
	}, nil
}

const needsMacaroon = "the controller asks for a macaroon discharge, as it does for users of an external identity provider, " +
	"and this client cannot do one; log in as a local user with a password, or with JAAS client credentials"

func loginFault(refusal *remoteError, c call) *fault {
	f := c.judge(refusal)
	switch refusal.Code {
	case codeDischargeRequired:
		f.message = needsMacaroon
	case codeRedirect:
		f.message, f.kind = redirection(refusal.Info)
	case "unauthorized access":
		if !strings.Contains(refusal.Message, "permission denied") {
			f.kind = rackwright.ErrUnauthorized
		}
	case "not implemented", "not supported":
		if c.version == 4 {
			f.message = "only JAAS takes client credentials and session tokens; give a user name and password (" + f.message + ")"
		}
	}
	f.message = "log in: " + f.message
	return f
}

// redirection explains a login that is sent elsewhere. It is not followed,
// since the credentials are for this controller alone.
func redirection(info jsontext.Value) (message string, kind error) {
	var target struct {
		Servers [][]hostPort `json:"servers"`
		Alias   string       `json:"controller-alias"`
	}
	if json.Unmarshal(info, &target, lenient) != nil || len(target.Servers) == 0 {
		return "the model is served by another controller, and credentials never follow a redirect; connect to that controller", rackwright.ErrUnsupported
	}
	return fmt.Sprintf("the model has migrated to controller %s; connect to that one",
		strings.TrimSpace(target.Alias+" at "+strings.Join(joinHostPorts(target.Servers), ", "))), rackwright.ErrConflict
}

func joinHostPorts(servers [][]hostPort) (addresses []string) {
	for _, server := range slices.Concat(servers...) {
		addresses = append(addresses, net.JoinHostPort(server.Value, strconv.Itoa(server.Port)))
	}
	return addresses
}

// parseVersion reads the start of "3.6.14" or "4.0-beta1".
func parseVersion(version string) (major, minor int, ok bool) {
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return major, minor, err == nil
}

// is40Before reports whether version is a release of Juju 4.0 before that patch.
func is40Before(version string, patch int) bool {
	var major, minor, own int
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &own) // "4.0-rc1" has no patch
	return major == 4 && minor == 0 && own < patch
}
