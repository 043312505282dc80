package openstack

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// Marks are a stored format: later releases must read what this one writes.
const (
	markVersion = 1
	// markKey is the server metadata key that holds the mark.
	markKey = "rackwright"
	// commonTag is on all our servers, so that one list can poll them.
	commonTag = "rackwright"
)

// The other metadata keys record what a server was asked to be, where Nova
// cannot say. None holds a secret.
const (
	metaImage      = markKey + "-image"
	metaRootVolume = markKey + "-root-volume"
	metaBootID     = markKey + "-boot"
	metaDigest     = markKey + "-digest"
	metaNode       = markKey + "-node"
	metaHostname   = markKey + "-hostname"
	metaAddress    = markKey + "-address"
	metaInstall    = markKey + "-install"
)

// Kinds of owner.
const (
	ownerFirewall = "firewall"
	ownerRancher  = "rancher"
	ownerCluster  = "cluster"
	ownerHost     = "host"
)

// owner is the deployment that a resource belongs to. Neither part has a space.
type owner struct{ kind, name string }

// mark is what starts the description of the owner's groups, rules and floating
// IPs, and what its servers hold under markKey.
func (o owner) mark() string { return fmt.Sprintf("rackwright/v%d %s %s", markVersion, o.kind, o.name) }

// markBefore puts the mark before a description that someone else wrote.
func (o owner) markBefore(description string) string {
	const longest = 255
	if description == "" {
		return o.mark()
	}
	text := []rune(o.mark() + " " + description)
	return string(text[:min(len(text), longest)])
}

// tag finds the owner's servers even after a rename, since Nova cannot filter
// by metadata. It is an index only, and proves nothing without the mark.
func (o owner) tag() string { return commonTag + "-" + digest(o.kind+" "+o.name) }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// mark is what a description or a metadata value says. The zero value is no mark.
type mark struct {
	owner   owner
	version int
}

var markPattern = regexp.MustCompile(`^rackwright/v([1-9]\d*)(?: (\S+) (\S+))?`)

func parseMark(text string) mark {
	match := markPattern.FindStringSubmatch(text)
	if match == nil {
		return mark{}
	}
	version, _ := strconv.Atoi(match[1]) // an overflow gives the largest int, which is newer too
	return mark{owner{match[2], match[3]}, version}
}

func (m mark) isNewer() bool { return m.version > markVersion }

// claims reports whether the resource with this mark is o's. A newer mark is
// an error if it names o, or if related says that the resource may be o's anyway.
func (o owner) claims(text string, related bool, resource fmt.Stringer) (bool, error) {
	m := parseMark(text)
	if m.isNewer() && (related || m.owner == o) {
		return false, failure(rackwright.ErrUnsupported, "read ownership marks",
			"%v has a mark of version %d, and this release knows only %d; upgrade rackwright", resource, m.version, markVersion)
	}
	return !m.isNewer() && m.owner == o, nil
}

// nameTaken explains why a resource with the wanted name stands in the way.
// OpenStack would allow a second one, which breaks its owner's look-ups by name.
func nameTaken(resource fmt.Stringer, markText string) error {
	if m := parseMark(markText); m != (mark{}) {
		return conflict("", "%v belongs to %s %s; choose another name", resource, m.owner.kind, m.owner.name)
	}
	return conflict("", "%v exists and is not ours; choose another name, or set Options.Adopt to take it over", resource)
}

var ownerName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?$`)

func checkName(field, name string, problems *input.Problems) {
	if !ownerName.MatchString(name) {
		problems.Addf(field, `%q is not 1 to 63 letters, digits, "-", "_" and ".", with a letter or digit at each end`, name)
	}
}
