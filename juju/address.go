package juju

import (
	"errors"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/rackwright/rackwright/internal/endpoint"
	"github.com/rackwright/rackwright/internal/input"
)

const defaultPort = "17070"

var (
	addressRules = endpoint.Rules{
		Example: "10.0.0.5:17070",
		Schemes: []string{"https", "wss"},
		BasePath: func(path string) string {
			return endpoint.CutAt(path, "/model", "/api", "/dashboard")
		},
	}
	startsLikeScheme = regexp.MustCompile(`(?i)^(/|[^/]*//|(https?|wss?)([;/]|:\D|:$))`)
)

// parseAddresses returns each distinct address as a wss:// URL. An entry may be
// a comma-separated list, as the Terraform provider's setting is.
func parseAddresses(entries []string) ([]string, error) {
	var addresses []string
	var problems input.Problems
	for _, entry := range entries {
		if !strings.Contains(entry, `",`) && !strings.Contains(entry, `',`) {
			entry = input.Value(entry) // quotes around the whole list
		}
		for raw := range strings.SplitSeq(entry, ",") {
			if input.Value(raw) == "" {
				continue
			}
			address, err := parseAddress(raw)
			problems.Add("", err)
			if !slices.Contains(addresses, address) {
				addresses = append(addresses, address)
			}
		}
	}
	if len(addresses) == 0 {
		return nil, errors.New(`give at least one, like "10.0.0.5:17070"`)
	}
	return addresses, problems.Err("", "")
}

func parseAddress(raw string) (string, error) {
	text := input.Value(raw)
	bare := !startsLikeScheme.MatchString(text)
	if ip, err := netip.ParseAddr(text); err == nil && ip.Is6() {
		text = "[" + text + "]"
	}
	if bare {
		text = "wss://" + text
	}
	base, err := endpoint.Parse(text, addressRules)
	if err != nil {
		return "", err
	}
	if base.Scheme = "wss"; bare && base.Port() == "" {
		base.Host = net.JoinHostPort(base.Hostname(), defaultPort)
	}
	return base.String(), nil
}
