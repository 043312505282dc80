package juju

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/rackwright/rackwright/internal/input"
)

const (
	applicationPattern = `[a-z][a-z0-9]*(-[a-z0-9]*[a-z][a-z0-9]*)*`
	numberPattern      = `(0|[1-9][0-9]*)`
	userPartPattern    = `[a-zA-Z0-9][a-zA-Z0-9.+-]*[a-zA-Z0-9]`
)

var (
	applicationName = whole(applicationPattern)
	unitName        = whole(applicationPattern + `/` + numberPattern)
	endpointName    = whole(applicationPattern + `(:[a-z][a-z0-9]*([_-][a-z0-9]+)*)?`)
	machineID       = whole(numberPattern + `(/[a-z]+/` + numberPattern + `)*`)
	modelName       = whole(`[a-z0-9][a-z0-9-]*`)
	cloudName       = whole(`[a-zA-Z0-9][a-zA-Z0-9._-]*`)
	credentialName  = whole(`[a-zA-Z][a-zA-Z0-9.@_+-]*`)
	userName        = whole(userPartPattern + `(@` + userPartPattern + `)?`)
	uuid            = whole(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	baseName        = whole(`[a-z]+@[0-9a-z.]+(/[a-z]+)?`)
	actionID        = whole(numberPattern + `|[0-9a-f-]{36}`)
)

func whole(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) }

func checkName(noun, name string, pattern *regexp.Regexp, rule string) error {
	if pattern.MatchString(name) {
		return nil
	}
	return fmt.Errorf("%q is not a valid %s; write it %s", name, noun, rule)
}

func checkApplication(name string) error {
	return checkName("application name", name, applicationName,
		`in lower-case letters, digits and hyphens, starting with a letter and with a letter in every part ("web-1a", not "web-1")`)
}

func checkUnit(name string) error { return checkName("unit name", name, unitName, `like "web/0"`) }

func checkMachine(id string) error {
	return checkName("machine id", id, machineID, `like "3" or "3/lxd/0"`)
}

func checkModel(name string) error {
	return checkName("model name", name, modelName, "in lower-case letters, digits and hyphens, not starting with a hyphen")
}

func checkCloud(name string) error {
	return checkName("cloud name", name, cloudName, `in letters, digits, ".", "_" and "-", starting with a letter or digit`)
}

func checkCredential(name string) error {
	return checkName("credential name", name, credentialName, `in letters, digits, ".", "@", "_", "+" and "-", starting with a letter`)
}

func checkUser(name string) error {
	return checkName("user name", name, userName, `like "admin" or "al@example.com"`)
}

// check returns the problems that are not nil as one error of kind invalid.
func check(op string, found ...error) error {
	var problems input.Problems
	for _, err := range found {
		problems.Add("", err)
	}
	return problems.Err(system, op)
}

// ifSet checks a value that may be empty.
func ifSet(value string, check func(string) error) error {
	if value == "" {
		return nil
	}
	return check(value)
}

func localName(user string) string { return strings.TrimSuffix(user, "@local") }

func userTag(user string) string { return "user-" + localName(user) }

// pathTag is the tag of a unit or a machine.
func pathTag(kind, name string) string { return kind + "-" + strings.ReplaceAll(name, "/", "-") }

func unitFromTag(tag string) string {
	name := strings.TrimPrefix(tag, "unit-")
	if i := strings.LastIndex(name, "-"); i >= 0 {
		return name[:i] + "/" + name[i+1:]
	}
	return name
}

func credentialTag(cloud, owner, name string) string {
	escape := strings.NewReplacer("_", "%5f").Replace
	return "cloudcred-" + escape(cloud) + "_" + escape(localName(owner)) + "_" + escape(name)
}

func credentialFromTag(tag string) (name string) {
	return strings.ReplaceAll(tag[strings.LastIndex(tag, "_")+1:], "%5f", "_")
}

// compareNumbered orders names that end in a number, so that "web/2" comes
// before "web/10".
func compareNumbered(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

type wireBase struct {
	Name    string `json:"name"`
	Channel string `json:"channel"`
}

func checkBase(base string) error { return checkName("base", base, baseName, `like "ubuntu@24.04"`) }

func toWireBase(base string) *wireBase {
	name, channel, found := strings.Cut(base, "@")
	if !found {
		return nil
	}
	return &wireBase{name, channel}
}

func (b wireBase) String() string {
	if b.Name == "" {
		return ""
	}
	return b.Name + "@" + strings.TrimSuffix(b.Channel, "/stable")
}
