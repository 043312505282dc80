package workflow

import (
	"regexp"

	"github.com/rackwright/rackwright"
)

// These config keys of Incus networks and instances are a stored format. The
// version in the mark stands for all of them.
const (
	incusKeyPrefix = "user.rackwright."
	incusKeyMark   = incusKeyPrefix + "mark"
	incusKeyOwner  = incusKeyPrefix + "owner"
	incusKeyRun    = incusKeyPrefix + "run"
	// On a bridge: the caller's own user.* keys, as a JSON array.
	incusKeyUserKeys = incusKeyPrefix + "keys"
	// On a bridge: "description" until the server is known to have stored that.
	incusKeyUnfinished = incusKeyPrefix + "unfinished"
	// On an instance.
	incusKeyDigest = incusKeyPrefix + "digest"
	incusKeyImage  = incusKeyPrefix + "image"
)

func bridgeOwner(scope, name string) Owner {
	return Owner{Mark: markPrefix + hashOf("bridge", scope, name), Name: name, Description: "bridge " + machineID(scope, name)}
}

var incusKnownMark = regexp.MustCompile(`^` + markPrefix + `[0-9a-f]{32}$`)

// incusCheckMark refuses a resource whose mark this release cannot read.
func incusCheckMark(resource Resource, config map[string]string) error {
	if mark := config[incusKeyMark]; mark != "" && !incusKnownMark.MatchString(mark) {
		return errorf(rackwright.ErrUnsupported, "%v has the ownership mark %q, which is of a newer version or damaged, so it is left alone; upgrade rackwright", resource, mark)
	}
	return nil
}

func incusMarks(owner Owner) map[string]string {
	return map[string]string{incusKeyMark: owner.Mark, incusKeyOwner: owner.Description}
}
