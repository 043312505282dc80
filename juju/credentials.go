package juju

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// CredentialService manages the logged-in user's cloud credentials.
type CredentialService struct{ api *channel }

// Credential is a credential that a controller holds.
type Credential struct {
	CredentialSpec
	// Invalid is true once the cloud has rejected it.
	Invalid bool
	// Models names the models that use it.
	Models []string
}

// CredentialSpec describes a credential.
type CredentialSpec struct {
	Cloud string
	Name  string
	// AuthType is one of the cloud's.
	AuthType string
	// Attributes depend on the type: "maas-oauth" for MAAS's "oauth1", and
	// "client-cert", "client-key" and "server-cert" for LXD's "certificate".
	Attributes map[string]rackwright.Secret
}

// Validate reports all that is wrong with the spec. It does no I/O.
func (s CredentialSpec) Validate() error {
	var problems input.Problems
	problems.Add("Cloud", checkCloud(s.Cloud))
	problems.Add("Name", checkCredential(s.Name))
	if s.AuthType == "" {
		problems.Addf("AuthType", `is empty; give one of the cloud's, such as "oauth1" for MAAS`)
	}
	return problems.Err(system, "check credential "+s.Name)
}

type wireCredential struct {
	Content struct {
		Cloud      string            `json:"cloud"`
		Name       string            `json:"name"`
		AuthType   string            `json:"auth-type"`
		Attributes map[string]string `json:"attrs"`
		Valid      *bool             `json:"valid"`
	} `json:"content"`
	Models []struct {
		Model string `json:"model"`
	} `json:"models"`
}

func (w wireCredential) credential() Credential {
	content := w.Content
	c := Credential{
		CredentialSpec: CredentialSpec{content.Cloud, content.Name, content.AuthType, map[string]rackwright.Secret{}},
		Invalid:        content.Valid != nil && !*content.Valid,
	}
	for key, value := range content.Attributes {
		c.Attributes[key] = rackwright.NewSecret(value)
	}
	for _, use := range w.Models {
		c.Models = append(c.Models, use.Model)
	}
	return c
}

type credentialKey struct {
	Cloud string `json:"cloud-name"`
	Name  string `json:"credential-name"`
}

type credentialQuery struct {
	Keys           []credentialKey `json:"credentials,omitempty"`
	IncludeSecrets bool            `json:"include-secrets"`
}

// List yields the user's credentials, without the attributes that Juju hides.
func (s *CredentialService) List(ctx context.Context) iter.Seq2[Credential, error] {
	return stream(func() (credentials []Credential, err error) {
		c := call{op: "list credentials", facade: "Cloud", method: "CredentialContents", params: credentialQuery{}}
		response, err := fetch[struct {
			Results []item[wireCredential] `json:"results"`
		}](ctx, s.api, c)
		if err != nil {
			return nil, err
		}
		for _, result := range response.Results {
			if result.Error != nil {
				err = s.api.publish(&c, c.judge(result.Error), false)
			} else {
				credentials = append(credentials, result.Result.credential())
			}
		}
		slices.SortFunc(credentials, func(a, b Credential) int { return cmp.Or(cmp.Compare(a.Cloud, b.Cloud), cmp.Compare(a.Name, b.Name)) })
		return credentials, err
	})
}

// Get returns one credential, with all its attributes.
func (s *CredentialService) Get(ctx context.Context, cloud, name string) (Credential, error) {
	c := call{op: "get credential " + cloud + "/" + name, facade: "Cloud", method: "CredentialContents"}
	if err := check(c.op, checkCloud(cloud), checkCredential(name)); err != nil {
		return Credential{}, err
	}
	c.params = credentialQuery{Keys: []credentialKey{{cloud, name}}, IncludeSecrets: true}
	found, err := fetchOne[wireCredential](ctx, s.api, c)
	if err != nil {
		return Credential{}, err
	}
	return found.credential(), nil
}

// Create adds a credential. The controller would overwrite one of that name
// without checking the models that use it, so Create looks first, and reports a
// conflict.
func (s *CredentialService) Create(ctx context.Context, spec CredentialSpec) error {
	c := spec.call("add", "AddCredentials")
	if err := check(c.op, spec.Validate()); err != nil {
		return err
	}
	if _, err := s.Get(ctx, spec.Cloud, spec.Name); err == nil {
		return errorf(rackwright.ErrConflict, c.op, "it already exists; use Update to replace it")
	} else if !errors.Is(err, rackwright.ErrNotFound) {
		return err
	}
	return execOne(ctx, s.api, c)
}

// Update replaces a credential's content. The controller refuses if a model
// that uses it could no longer see its machines.
func (s *CredentialService) Update(ctx context.Context, spec CredentialSpec) error {
	c := spec.call("update", "UpdateCredentialsCheckModels")
	if err := check(c.op, spec.Validate()); err != nil {
		return err
	}
	c.slow = true
	_, err := fetch[results[credentialUpdate]](ctx, s.api, c)
	return err
}

func (s CredentialSpec) call(verb, method string) call {
	type content struct {
		AuthType   string                       `json:"auth-type"`
		Attributes map[string]rackwright.Secret `json:"attrs,omitempty"`
	}
	type tagged struct {
		Tag        string  `json:"tag"`
		Credential content `json:"credential"`
	}
	return call{
		op: verb + " credential " + s.Cloud + "/" + s.Name, facade: "Cloud", method: method, effect: absolute,
		params: paramsFunc(func(p peer, _ int) any {
			return under("credentials", tagged{credentialTag(s.Cloud, p.User, s.Name), content{s.AuthType, s.Attributes}})
		}),
	}
}

type credentialUpdate struct {
	Error  *remoteError `json:"error"`
	Models []struct {
		Name   string           `json:"name"`
		Errors []item[struct{}] `json:"errors"`
	} `json:"models"`
}

func (u credentialUpdate) failure() error {
	var reasons []string
	for _, model := range u.Models {
		for _, problem := range model.Errors {
			if problem.Error != nil {
				reasons = append(reasons, fmt.Sprintf("model %s: %s", model.Name, problem.Error.Message))
			}
		}
	}
	if len(reasons) == 0 {
		return u.Error.orNil()
	}
	return &fault{kind: rackwright.ErrConflict, message: "the new content does not work for " + strings.Join(reasons, "; ")}
}

// Delete revokes a credential. While a model uses it, it is a conflict. The
// controller does not report one that is already gone.
func (s *CredentialService) Delete(ctx context.Context, cloud, name string) error {
	c := call{op: "revoke credential " + cloud + "/" + name, facade: "Cloud", method: "RevokeCredentialsCheckModels", effect: named}
	if err := check(c.op, checkCloud(cloud), checkCredential(name)); err != nil {
		return err
	}
	c.params = paramsFunc(func(p peer, _ int) any { return under("credentials", entity{credentialTag(cloud, p.User, name)}) })
	return execOne(ctx, s.api, c)
}
