package incus

import (
	"context"
	"iter"
	"maps"
	"net/http"
	"slices"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// ProfileService manages profiles.
type ProfileService struct{ client *Client }

// Profile is config and devices that instances share.
type Profile struct {
	Name         string                       `json:"name"`
	Description  string                       `json:"description"`
	Config       map[string]string            `json:"config"`
	SecretConfig map[string]rackwright.Secret `json:"-"`
	Devices      map[string]Device            `json:"devices"`
	Project      string                       `json:"project"`
	UsedBy       []string                     `json:"used_by"`
	// ETag is set by Get, for [Change.IfMatch].
	ETag string `json:"-"`
}

func (p *Profile) finish(etag string) { p.ETag, p.SecretConfig = etag, takeSecrets(p.Config) }

// ProfileSpec describes a new profile.
type ProfileSpec struct {
	Name         string
	Description  string
	Config       map[string]string
	SecretConfig map[string]rackwright.Secret
	Devices      map[string]Device
}

// Validate checks the spec without I/O.
func (s ProfileSpec) Validate() error {
	var problems input.Problems
	checkName(&problems, s.Name, "/")
	checkDevices(&problems, s.Devices)
	return problems.Err(system, "check profile "+s.Name)
}

func checkDevices(problems *input.Problems, devices map[string]Device) {
	for _, name := range slices.Sorted(maps.Keys(devices)) {
		if devices[name]["type"] == "" {
			problems.Addf("Devices["+name+"]", `needs a "type", such as "nic" or "disk"`)
		}
	}
}

// List returns the project's profiles.
func (s *ProfileService) List(ctx context.Context) iter.Seq2[Profile, error] {
	return list[Profile](ctx, s.client, s.client.listing("list profiles", "profiles"))
}

// Get returns a profile by name.
func (s *ProfileService) Get(ctx context.Context, name string) (Profile, error) {
	return get[Profile](ctx, s.client, "get profile "+name, "profiles", name)
}

// Create makes a profile.
func (s *ProfileService) Create(ctx context.Context, spec ProfileSpec) (Profile, error) {
	if err := spec.Validate(); err != nil {
		return Profile{}, err
	}
	request := s.client.request(http.MethodPost, "create profile "+spec.Name, "profiles")
	body := wireRecord{Name: spec.Name, Description: spec.Description, Devices: spec.Devices}
	body.Config, request.Secrets = wireConfig(spec.Config, spec.SecretConfig)
	if err := s.client.write(ctx, request, body); err != nil {
		return Profile{}, err
	}
	return s.Get(ctx, spec.Name)
}

// Update changes a profile, and so every instance that uses it.
func (s *ProfileService) Update(ctx context.Context, name string, change Change) error {
	return s.client.update(ctx, "update profile "+name, change, "profiles", name)
}

// Delete removes a profile that no instance uses.
func (s *ProfileService) Delete(ctx context.Context, name string) error {
	return s.client.write(ctx, s.client.request(http.MethodDelete, "delete profile "+name, "profiles", name), nil)
}
