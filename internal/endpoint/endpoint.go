// Package endpoint turns a server address as people type it into a base URL,
// or into an error that gives the likely fix.
package endpoint

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rackwright/rackwright/internal/input"
)

// Rules describes one system's addresses.
type Rules struct {
	// Example is a correct address, shown when nothing better can be suggested.
	Example string
	// Schemes lists the accepted schemes. The first is the one to suggest.
	Schemes []string
	// BasePath maps the given path, which has no trailing slash, to the base
	// path: it cuts off the API's or the web UI's own path. Nil keeps the path.
	BasePath func(path string) string
}

var (
	wellFormedScheme = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*)://([^/].*)?$`)
	// A damaged scheme: "http//", "/http//", "htp://", "https:/", "http:", "://".
	damagedScheme = regexp.MustCompile(`(?i)^/*(?:([a-z][a-z0-9+.-]*)?(?:[:;]/+|:\\+|//+)|(https?)[:/])`)
	hostName      = regexp.MustCompile(`^[\pL\pN_]([\pL\pN_.-]*)$`)
)

// Parse returns the base URL, with no trailing slash, query or fragment. Its
// errors never repeat a password or query that was part of the address.
func Parse(raw string, rules Rules) (*url.URL, error) {
	text := input.Value(raw)
	if text == "" {
		return nil, fmt.Errorf("the address is empty; set it to one like %q", rules.Example)
	}
	// A query or fragment belongs to a pasted browser address, never to a base.
	text, _, _ = strings.Cut(text, "#")
	text, _, _ = strings.Cut(text, "?")
	if strings.Contains(raw, "@") {
		return nil, errors.New("the address holds a user name or password; remove it and give the credentials in their own setting")
	}
	match := wellFormedScheme.FindStringSubmatch(text)
	if match == nil || !slices.Contains(rules.Schemes, strings.ToLower(match[1])) {
		return nil, rules.schemeError(text)
	}
	base, err := rules.build(strings.ToLower(match[1]), match[2])
	if err != nil {
		return nil, fmt.Errorf("%w; write it like %q", err, rules.Example)
	}
	return base, nil
}

func (r Rules) schemeError(text string) error {
	scheme, rest := r.Schemes[0], strings.TrimLeft(text, "/")
	if match := damagedScheme.FindStringSubmatch(text); match != nil {
		rest = text[len(match[0]):]
		typed := strings.ToLower(match[1] + match[2])
		if slices.Contains(r.Schemes, typed) {
			scheme = typed
		} else if strings.HasSuffix(typed, "s") && slices.Contains(r.Schemes, "https") {
			scheme = "https"
		}
	}
	wanted := strings.Join(r.Schemes, ":// or ") + "://"
	fixed, err := r.build(scheme, rest)
	if err != nil {
		// Not shown: text that is no address at all may be a key in the wrong setting.
		return fmt.Errorf("the address must start with %s and name a host, like %q", wanted, r.Example)
	}
	return fmt.Errorf("%q does not start with %s; did you mean %q?", text, wanted, fixed)
}

func (r Rules) build(scheme, rest string) (*url.URL, error) {
	authority, _, _ := strings.Cut(rest, "/")
	if addr, err := netip.ParseAddr(authority); err == nil && addr.Is6() {
		return nil, fmt.Errorf("an IPv6 address needs brackets, as in [%s]", authority)
	}
	if damagedScheme.MatchString(rest) && strings.HasPrefix(strings.ToLower(rest), "http") {
		return nil, errors.New("the address has two schemes")
	}
	u, err := url.Parse(scheme + "://" + rest)
	if err != nil || strings.ContainsAny(rest, " \t\\") {
		return nil, errors.New("the address has a bad port, a space or another stray character")
	}
	if _, err := netip.ParseAddr(u.Hostname()); err != nil && !hostName.MatchString(u.Hostname()) {
		return nil, errors.New("the address names no valid host")
	}
	if port := u.Port(); port != "" || strings.HasSuffix(u.Host, ":") {
		if n, err := strconv.Atoi(port); err != nil || n < 1 || n > 65535 {
			return nil, errors.New("the port must be from 1 to 65535")
		}
	}
	path := strings.TrimRight(u.Path, "/")
	if r.BasePath != nil {
		path = r.BasePath(path)
	}
	host, zone, hasZone := strings.Cut(u.Host, "%")
	if host = strings.ToLower(host); hasZone {
		host += "%" + zone
	}
	return &url.URL{Scheme: scheme, Host: host, Path: strings.TrimRight(path, "/")}, nil
}

// CutAt returns path up to the first of the markers that stands in it as whole
// segments, such as "/api/2.0". It is a building block for Rules.BasePath.
func CutAt(path string, markers ...string) string {
	for _, marker := range markers {
		if i := strings.Index(path+"/", marker+"/"); i >= 0 {
			path = path[:i]
		}
	}
	return path
}
