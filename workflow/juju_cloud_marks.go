package workflow

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The marks are a stored format: later releases must read them. Each is set in
// the write that makes its resource.
const (
	// jujuCloudMark goes in the cloud's storage-endpoint, which MAAS clouds do not
	// use. Juju has no label for a cloud, and 3.6 drops a cloud's config.
	jujuCloudMark = "rackwright:v1"
	// jujuCredentialPrefix and the model's name make the credential's name.
	jujuCredentialPrefix = "rackwright-v1-"
	// jujuMarkTag is the key of the model's mark among its resource tags.
	jujuMarkTag      = "rackwright"
	jujuResourceTags = "resource-tags"
)

// modelMark holds the model's name, so that a copied config marks nothing.
func (c MAASCloud) modelMark() string { return "v1:" + c.Model }

// jujuSplitTags parts a model's resource tags into our mark and the rest, sorted.
// Juju gives them as "k=v k=v" in any order, or as an object.
func jujuSplitTags(text string) (mark string, others []string) {
	pairs := strings.Fields(text)
	var object map[string]string
	if json.Unmarshal([]byte(text), &object) == nil {
		pairs = nil
		for key, value := range object {
			pairs = append(pairs, key+"="+value)
		}
	}
	for _, pair := range pairs {
		if value, isMark := strings.CutPrefix(pair, jujuMarkTag+"="); isMark {
			mark = value
		} else {
			others = append(others, pair)
		}
	}
	slices.Sort(others)
	return mark, others
}

// markedTags returns the tags to store: the request's, or else those that the
// model has, and the mark.
func (c MAASCloud) markedTags(existing string) string {
	if asked, given := c.ModelConfig[jujuResourceTags]; given {
		existing = asked
	}
	_, others := jujuSplitTags(existing)
	return strings.Join(append(others, jujuMarkTag+"="+c.modelMark()), " ")
}

func (c MAASCloud) checkResourceTags() error {
	if _, given := c.SecretModelConfig[jujuResourceTags]; given {
		return errors.New("resource-tags are copied to MAAS machines, and cannot be secret; put them in ModelConfig")
	}
	mark, others := jujuSplitTags(c.ModelConfig[jujuResourceTags])
	if mark != "" {
		return fmt.Errorf("the resource tag %q is the ownership mark; leave it out", jujuMarkTag)
	}
	for _, pair := range others {
		if key, _, paired := strings.Cut(pair, "="); !paired || key == "" {
			return fmt.Errorf(`the resource tag %q is not like "team=ops"`, pair)
		}
	}
	return nil
}
