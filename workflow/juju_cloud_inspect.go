package workflow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/juju"
)

const (
	jujuMAASType     = "maas"
	jujuMAASAuth     = "oauth1"
	jujuKeyAttribute = "maas-oauth"
)

// jujuCloud is a request, and what the controller holds of it. Each of cloud,
// credential and model is nil if it does not exist.
type jujuCloud struct {
	MAASCloud
	client *juju.Client

	cloud      *juju.Cloud
	credential *juju.Credential
	model      *juju.Model
	settings   map[string]juju.Setting
	// foreignModel is set if a model has the name but not our mark.
	foreignModel bool
	// sharers names what else uses the cloud.
	sharers []string
}

func (c *jujuCloud) ownCredential() string { return jujuCredentialPrefix + c.Model }

func (c *jujuCloud) key() rackwright.Secret {
	return rackwright.NewSecret(input.Value(c.APIKey.Reveal()))
}

func (c *jujuCloud) cloudIsOurs() bool {
	return c.cloud != nil && c.cloud.StorageEndpoint == jujuCloudMark
}

func (c *jujuCloud) cloudIsOursAlone() bool { return c.cloudIsOurs() && len(c.sharers) == 0 }

// overridingRegion returns the index of the model's region if that has endpoints
// of its own, which Juju then uses in place of the cloud's. Otherwise it is -1.
func (c *jujuCloud) overridingRegion() int {
	return slices.IndexFunc(c.cloud.Regions, func(r juju.Region) bool {
		used := len(c.cloud.Regions) == 1 || c.model != nil && c.model.Cloud == c.Name && c.model.Region == r.Name
		return used && r != juju.Region{Name: r.Name}
	})
}

// endpoint is the MAAS address that the model uses.
func (c *jujuCloud) endpoint() string {
	if i := c.overridingRegion(); i >= 0 {
		return c.cloud.Regions[i].Endpoint
	}
	return c.cloud.Endpoint
}

func (c *jujuCloud) credentialIsOurs() bool {
	return c.credential != nil && c.credential.Name == c.ownCredential()
}

func (c *jujuCloud) tags() string { return c.settings[jujuResourceTags].Value.Reveal() }

func (c *jujuCloud) modelIsOurs() bool {
	mark, _ := jujuSplitTags(c.tags())
	return c.model != nil && mark == c.modelMark()
}

func (c *jujuCloud) cloudResource() Resource { return Resource{Kind: "juju cloud", ID: c.Name} }

func (c *jujuCloud) credentialResource() Resource {
	return Resource{Kind: "juju credential", ID: c.Name + "/" + c.ownCredential()}
}

func (c *jujuCloud) modelResource() Resource {
	return Resource{Kind: "juju model", ID: c.model.UUID, Name: c.Model}
}

// jujuIfFound turns "not found" into nil.
func jujuIfFound[T any](value T, err error) (*T, error) {
	if errors.Is(err, rackwright.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &value, nil
}

func (c *jujuCloud) inspect(ctx context.Context, complete bool) error {
	var problems input.Problems
	if problems.Add("", c.validate(complete)); c.client == nil {
		problems.Addf("", "the Juju client is nil")
	}
	if err := problems.Err("", ""); err != nil {
		return err
	}
	if err := c.readCloud(ctx); err != nil {
		return err
	}
	if err := c.readModel(ctx); err != nil {
		return err
	}
	return c.readCredential(ctx)
}

func (c *jujuCloud) readCloud(ctx context.Context) (err error) {
	c.cloud, err = jujuIfFound(c.client.Clouds.Get(ctx, c.Name))
	return err
}

func (c *jujuCloud) readModel(ctx context.Context) (err error) {
	c.settings = nil
	if c.model, err = jujuIfFound(c.client.Models.Get(ctx, c.Model)); c.model == nil {
		return err
	}
	model, err := c.client.Models.Open(ctx, c.model.UUID)
	if err == nil {
		c.settings, err = model.Config(ctx)
	}
	if errors.Is(err, rackwright.ErrNotFound) && c.model.Life != juju.LifeAlive {
		c.model, err = nil, nil // its removal has just ended
	}
	return err
}

// readCredential reads ours, or the one that an adopted model came with.
func (c *jujuCloud) readCredential(ctx context.Context) (err error) {
	name := c.ownCredential()
	if m := c.model; m != nil && m.Life == juju.LifeAlive && m.Cloud == c.Name && m.Credential != "" {
		name = m.Credential
	}
	if c.credential = nil; c.cloud != nil {
		c.credential, err = jujuIfFound(c.client.Credentials.Get(ctx, c.Name, name))
	}
	return err
}

// inspectOurs is inspect for a read or a removal, which see only what is ours.
func (c *jujuCloud) inspectOurs(ctx context.Context) error {
	if err := c.inspect(ctx, false); err != nil {
		return err
	}
	if c.model != nil && !c.modelIsOurs() {
		c.model, c.settings, c.foreignModel = nil, nil, true
		if err := c.readCredential(ctx); err != nil {
			return err
		}
	}
	if !c.cloudIsOurs() {
		return nil
	}
	for model, err := range c.client.Models.List(ctx) {
		if err != nil {
			return err
		}
		if model.Cloud == c.Name && (c.model == nil || model.UUID != c.model.UUID) {
			c.sharers = append(c.sharers, "model "+model.Owner+"/"+model.Name)
		}
	}
	for credential, err := range c.client.Credentials.List(ctx) {
		if err != nil {
			return err
		}
		if credential.Cloud == c.Name && credential.Name != c.ownCredential() {
			c.sharers = append(c.sharers, "credential "+credential.Name)
		}
	}
	return nil
}

func (c *jujuCloud) result(steps []Step) MAASCloudResult {
	result := MAASCloudResult{ID: c.ID(), Steps: steps, Differences: c.differences()}
	if c.cloud != nil {
		result.URL = c.endpoint()
	}
	if c.credential != nil {
		result.Credential = c.credential.Name
	}
	if c.model != nil {
		result.ModelUUID = c.model.UUID
	}
	return result
}

func (c *jujuCloud) differences() []Difference {
	return slices.Concat(c.cloudDifferences(), c.credentialDifferences(), c.modelDifferences())
}

func (c *jujuCloud) cloudDifferences() (found []Difference) {
	if c.cloud == nil {
		return nil
	}
	if c.cloud.Type != jujuMAASType {
		return []Difference{{Field: "Type", Have: c.cloud.Type, Want: jujuMAASType, Change: NeedsReplacement}}
	}
	if want := jujuMAASEndpoint(c.URL); c.URL != "" && jujuMAASEndpoint(c.endpoint()) != want {
		found = append(found, Difference{Field: "URL", Have: c.endpoint(), Want: want, Change: InPlace})
	}
	if c.CACert != "" && !slices.ContainsFunc(c.cloud.CACerts, func(pem string) bool { return input.PEM(pem) == input.PEM(c.CACert) }) {
		found = append(found, Difference{Field: "CACert", Have: "another or none", Want: "the one given", Change: InPlace})
	}
	return found
}

func (c *jujuCloud) credentialDifferences() []Difference {
	switch {
	case c.credential == nil:
	case !c.APIKey.IsZero() && c.credential.Attributes[jujuKeyAttribute] != c.key():
		return []Difference{{Field: "APIKey", Have: "another key", Want: "the one given", Change: InPlace}}
	case c.credential.Invalid:
		return []Difference{{Field: "APIKey", Have: "rejected by MAAS", Want: "valid", Change: InPlace}}
	}
	return nil
}

func (c *jujuCloud) modelDifferences() (found []Difference) {
	switch {
	case c.model == nil || c.model.Life != juju.LifeAlive:
		return nil
	case c.model.Cloud != c.Name:
		return []Difference{{Field: "the model's cloud", Have: c.model.Cloud, Want: c.Name, Change: NeedsReplacement}}
	case c.model.Credential == "":
		return []Difference{{Field: "the model's credential", Want: c.ownCredential(), Change: NeedsReplacement}}
	}
	hidden := Difference{Have: "another value", Want: "the one given", Change: InPlace}
	for _, key := range slices.Sorted(maps.Keys(c.ModelConfig)) {
		d := Difference{Have: c.settings[key].Value.Reveal(), Want: c.ModelConfig[key], Change: InPlace}
		if key == jujuResourceTags {
			_, have := jujuSplitTags(d.Have)
			_, want := jujuSplitTags(d.Want)
			d.Have, d.Want = strings.Join(have, " "), strings.Join(want, " ")
		}
		if d.Have == d.Want || (d.Have == "true" || d.Have == "false") && strings.EqualFold(d.Have, d.Want) {
			continue
		}
		// User data, and the password in a proxy's URL, stay out of errors.
		if key == "cloudinit-userdata" || strings.HasSuffix(key, "-proxy") && strings.Contains(d.Have+d.Want, "@") {
			d = hidden
		}
		d.Field = fmt.Sprintf("ModelConfig[%s]", key)
		found = append(found, d)
	}
	for _, key := range slices.Sorted(maps.Keys(c.SecretModelConfig)) {
		if c.settings[key].Value != c.SecretModelConfig[key] {
			hidden.Field = fmt.Sprintf("SecretModelConfig[%s]", key)
			found = append(found, hidden)
		}
	}
	return found
}

// noteOurs lists what is ours in the error of a call that fails.
func (c *jujuCloud) noteOurs(run *Run) {
	if c.cloudIsOurs() {
		run.Found(c.cloudResource())
	}
	if c.credentialIsOurs() {
		run.Found(c.credentialResource())
	}
	if c.modelIsOurs() {
		run.Found(c.modelResource())
	}
}
