package workflow

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"

	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/rancher"
)

// Everything in this file is a stored format: it sits on users' machines, and
// later releases must read it. docs/marks.md describes it.

const markPrefix = "rw1-"

// Annotations on a MAAS machine.
const (
	annotationMark     = "rackwright-mark"
	annotationOwner    = "rackwright-owner"
	annotationRun      = "rackwright-run"
	annotationDigest   = "rackwright-digest"
	annotationComposed = "rackwright-composed"
	annotationAdopted  = "rackwright-adopted"
)

// Labels and annotations in Rancher.
const (
	rancherMarkPrefix = "rackwright.io/"
	labelOwner        = rancherMarkPrefix + "owner"
	labelHost         = rancherMarkPrefix + "host"
	labelDeployment   = rancherMarkPrefix + "deployment"
	labelTaintPrefix  = rancherMarkPrefix + "taint-"
	annotationManaged = rancherMarkPrefix + "managed"
	annotationPools   = rancherMarkPrefix + "pools"
)

// hashOf returns 32 hex digits for a sequence of fields.
func hashOf(fields ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(fields, "\x00")))
	return hex.EncodeToString(sum[:16])
}

func machineOwner(scope, name string) Owner {
	return Owner{Mark: markPrefix + hashOf("machine", scope, name), Name: name, Description: "machine " + machineID(scope, name)}
}

// nodeOwner identifies Rancher by its server-url setting, which stays the same
// however a caller reaches the server.
func nodeOwner(serverURL, cluster, name string) Owner {
	return Owner{
		Mark: markPrefix + hashOf("node", canonicalServer(serverURL), cluster, name), Name: name,
		Description: fmt.Sprintf("node %s/%s of %s", cluster, name, canonicalServer(serverURL)),
	}
}

func clusterOwner(serverURL, cluster string) Owner {
	return Owner{
		Mark: markPrefix + hashOf("cluster", canonicalServer(serverURL), cluster), Name: cluster,
		Description: fmt.Sprintf("cluster %s of %s", cluster, canonicalServer(serverURL)),
	}
}

func canonicalServer(serverURL string) string {
	return strings.TrimSuffix(strings.TrimRight(strings.ToLower(strings.TrimSpace(serverURL)), "/"), ":443")
}

// hostLabel ties a Rancher node to the one host that booted it.
func hostLabel(owner Owner, bootID string) string { return hashOf("host", owner.Mark, bootID) }

// taintLabel records that a node joined with a taint, which Rancher's machine
// does not show. Hashes, because a taint does not fit a label's syntax.
func taintLabel(taint rancher.Taint) (key, value string) {
	return labelTaintPrefix + hashOf("taint", taintKey(taint))[:12], hashOf("taint", taint.Value)[:12]
}

func taintKey(taint rancher.Taint) string { return taint.Key + ":" + string(taint.Effect) }

// digest stands for a caller's user data and, after a dot, for the token that
// the host was last replaced under. The mark salts it, so that it does not
// show which hosts share a secret.
type digest string

func newDigest(owner Owner, userData cloudinit.UserData, replaceToken string) (digest, error) {
	rendered, err := userData.Render(cloudinit.RenderOptions{})
	if err != nil {
		return "", err
	}
	text := hashOf("user data", owner.Mark, rendered.Reveal())[:16]
	if replaceToken != "" {
		text += "." + hashOf("replace", owner.Mark, replaceToken)[:16]
	}
	return digest(text), nil
}

func (d digest) userData() string {
	part, _, _ := strings.Cut(string(d), ".")
	return part
}

func (d digest) replacement() string {
	_, part, _ := strings.Cut(string(d), ".")
	return part
}

var dnsLabel = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

// checkName admits only names that every platform takes as a host name.
func checkName(problems *input.Problems, field, name string) {
	switch {
	case name == "":
		problems.Addf(field, "is required")
	case !dnsLabel.MatchString(name):
		problems.Addf(field, "%q must be 1 to 63 lower-case letters, digits and hyphens, with no hyphen at either end", name)
	case strings.HasPrefix(name, markPrefix):
		problems.Addf(field, "%q starts with %q, which ownership marks use; choose another name", name, markPrefix)
	}
}
