package workflow

import (
	"context"
	"errors"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/maas"
)

// MAASCloud is a MAAS registered with a Juju controller, and one model on it.
// Several may share a Name: they then share the cloud, and each has its own
// model and credential.
type MAASCloud struct {
	// Name is the cloud's in Juju.
	Name string
	// URL is MAAS's address as the controller reaches it, in any form that
	// [maas.Config] takes. The workflow itself never calls MAAS.
	URL    string
	APIKey rackwright.Secret
	// CACert is the PEM text of the CA that signed MAAS's certificate, if needed.
	CACert string
	// Model is the model's name. It belongs to the logged-in user.
	Model string
	// ModelConfig and SecretModelConfig hold its settings, such as
	// "default-space". Settings that are not named here are left alone.
	ModelConfig       map[string]string
	SecretModelConfig map[string]rackwright.Secret
	// DestroyContents lets [RemoveMAASCloud] destroy a model that has
	// applications or machines, which releases those machines in MAAS.
	DestroyContents bool
}

// MAASCloudResult is what a call found or left.
type MAASCloudResult struct {
	// ID is "cloud/model". See [ParseMAASCloudID].
	ID string
	// Health is empty after a failure or a dry run.
	Health Health
	// URL is the cloud's endpoint, and Credential the name of the model's.
	URL         string
	Credential  string
	ModelUUID   string
	Differences []Difference
	Steps       []Step
}

// ParseMAASCloudID returns the cloud that an ID names, for [ReadMAASCloud] and
// [RemoveMAASCloud].
func ParseMAASCloudID(id string) (MAASCloud, error) {
	var cloud MAASCloud
	cloud.Name, cloud.Model, _ = strings.Cut(input.Value(id), "/")
	if cloud.validate(false) != nil {
		return MAASCloud{}, errorf(rackwright.ErrInvalid, `%q is not a MAAS cloud's id, which is like "maas1/prod": the cloud, then the model`, id)
	}
	return cloud, nil
}

// ID returns the ID that the cloud's results have.
func (c MAASCloud) ID() string { return c.Name + "/" + c.Model }

// Validate reports all that is wrong with the cloud, without I/O.
func (c MAASCloud) Validate() error { return c.validate(true) }

// validate lets a read or a removal leave out the URL and the key.
func (c MAASCloud) validate(complete bool) error {
	var problems input.Problems
	problems.Add("", juju.CloudSpec{Name: c.Name, Type: jujuMAASType, AuthTypes: []string{jujuMAASAuth}}.Validate())
	if detail, ok := errors.AsType[*rackwright.Error](juju.ModelSpec{Name: c.Model}.Validate()); ok {
		problems.Addf("Model", "%s", detail.Fields[0].Message)
	}
	problems.Add("ModelConfig", juju.ConfigChange{Set: c.ModelConfig, SetSecret: c.SecretModelConfig}.Validate())
	problems.Add("ModelConfig", c.checkResourceTags())
	config := maas.Config{URL: c.URL, APIKey: c.APIKey}
	if !complete && config.URL == "" {
		config.URL = "http://maas.invalid/MAAS"
	}
	if !complete && config.APIKey.IsZero() {
		config.APIKey = jujuStandInKey()
	}
	_, err := maas.New(config)
	problems.Add("", err)
	if c.CACert != "" && !strings.Contains(c.CACert, "-----BEGIN CERTIFICATE-----") {
		problems.Addf("CACert", "must hold PEM text, not a file name")
	}
	return problems.Err("", "")
}

func jujuStandInKey() rackwright.Secret { return rackwright.NewSecret("consumer:token:secret") }

// jujuMAASEndpoint returns the one spelling of a MAAS address, if it is one.
func jujuMAASEndpoint(url string) string {
	client, err := maas.New(maas.Config{URL: url, APIKey: jujuStandInKey()})
	if err != nil {
		return url
	}
	return client.URL()
}

// AddMAASCloud registers MAAS as a cloud, adds its key as a credential, and
// creates a model on it. A cloud of that name that someone else added is used if
// it matches, and is never changed or removed unless adopted.
func AddMAASCloud(ctx context.Context, client *juju.Client, cloud MAASCloud, options Options) (MAASCloudResult, error) {
	c := &jujuCloud{MAASCloud: cloud, client: client}
	steps, err := Execute(ctx, "add MAAS cloud "+c.ID(), options, func(ctx context.Context, run *Run) error {
		if err := run.Check(ctx, stepCheck, func(ctx context.Context) error { return c.checkAdd(ctx, run) }); err != nil {
			return err
		}
		for _, ensure := range []func(context.Context, *Run) error{c.ensureCloud, c.ensureCredential, c.ensureModel} {
			if err := ensure(ctx, run); err != nil {
				return err
			}
		}
		return nil
	})
	result := c.result(steps)
	if err == nil && !options.DryRun {
		result.Health, result.URL, result.Differences = Healthy, jujuMAASEndpoint(cloud.URL), nil
	}
	return result, err
}

// ReadMAASCloud compares what the controller holds with the fields of the
// request that are set. A model without our mark counts as absent.
func ReadMAASCloud(ctx context.Context, client *juju.Client, cloud MAASCloud) (MAASCloudResult, error) {
	c := &jujuCloud{MAASCloud: cloud, client: client}
	if err := c.inspectOurs(ctx); err != nil {
		return MAASCloudResult{ID: c.ID()}, err
	}
	result := c.result(nil)
	switch {
	case c.model == nil && c.credential == nil && !c.cloudIsOursAlone():
		return MAASCloudResult{ID: c.ID(), Health: Gone}, nil
	case len(result.Differences) > 0:
		result.Health = Drifted
	case c.model == nil || c.model.Life != juju.LifeAlive || c.credential == nil && c.model.Credential == c.ownCredential():
		result.Health = Incomplete
	default:
		result.Health = Healthy
	}
	return result, nil
}

// RemoveMAASCloud undoes [AddMAASCloud], and succeeds if nothing is left to
// undo. It keeps a cloud that other models or credentials still use. Removing a
// cloud also removes the credentials that other users hold for it and no model
// uses, which Juju does not let it see. Destroying the model also releases the
// machines that were removed from it with KeepInstance.
func RemoveMAASCloud(ctx context.Context, client *juju.Client, cloud MAASCloud, options Options) (MAASCloudResult, error) {
	c := &jujuCloud{MAASCloud: cloud, client: client}
	steps, err := Execute(ctx, "remove MAAS cloud "+c.ID(), options, func(ctx context.Context, run *Run) error {
		if err := run.Check(ctx, stepCheck, func(ctx context.Context) error { return c.checkRemove(ctx, run) }); err != nil {
			return err
		}
		return c.remove(ctx, run)
	})
	result := c.result(steps)
	if result.Differences = nil; err == nil && !options.DryRun {
		result.Health = Gone
	}
	return result, err
}
