package juju

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/rackwright/rackwright/internal/input"
)

// CloudService manages the clouds that a controller can put models on.
type CloudService struct{ api *channel }

// Cloud is a cloud that a controller knows.
type Cloud struct {
	CloudSpec
	// HostsController is true for the cloud that the controller runs on.
	HostsController bool
}

// CloudSpec describes a cloud.
type CloudSpec struct {
	Name string
	// Type is the provider, such as "maas", "lxd", "openstack" or "kubernetes".
	Type string
	// AuthTypes lists the kinds of credential, such as "oauth1" for MAAS and
	// "certificate" for LXD.
	AuthTypes        []string
	Endpoint         string
	IdentityEndpoint string
	StorageEndpoint  string
	// Regions defaults to one called "default".
	Regions []Region
	// CACerts holds the PEM text of the CAs that the controller should trust.
	CACerts       []string
	SkipTLSVerify bool
	// HostCloudRegion says where a Kubernetes cloud runs.
	HostCloudRegion string
}

// Region is a part of a cloud. If it has any endpoint, its own replace all three
// of the cloud's.
type Region struct {
	Name             string
	Endpoint         string
	IdentityEndpoint string
	StorageEndpoint  string
}

// CreateCloudOptions tunes [CloudService.Create].
type CreateCloudOptions struct {
	// Force adds a type of cloud that Juju does not list as compatible with the
	// controller's own, such as LXD on a MAAS controller.
	Force bool
}

// Validate reports all that is wrong with the spec. It does no I/O.
func (s CloudSpec) Validate() error {
	var problems input.Problems
	problems.Add("Name", checkCloud(s.Name))
	if s.Type == "" {
		problems.Addf("Type", `is empty; give the provider, such as "maas"`)
	}
	if len(s.AuthTypes) == 0 {
		problems.Addf("AuthTypes", `is empty; give at least one, such as "oauth1" for MAAS`)
	}
	if slices.ContainsFunc(s.Regions, func(r Region) bool { return r.Name == "" }) {
		problems.Addf("Regions", "every region needs a name")
	}
	if slices.ContainsFunc(s.CACerts, func(pem string) bool { return !strings.Contains(pem, "-----BEGIN CERTIFICATE-----") }) {
		problems.Addf("CACerts", "must hold PEM text, not file names")
	}
	return problems.Err(system, "check cloud "+s.Name)
}

type wireRegion struct {
	Name             string `json:"name"`
	Endpoint         string `json:"endpoint,omitempty"`
	IdentityEndpoint string `json:"identity-endpoint,omitempty"`
	StorageEndpoint  string `json:"storage-endpoint,omitempty"`
}

type wireCloud struct {
	Type             string       `json:"type"`
	AuthTypes        []string     `json:"auth-types"`
	Endpoint         string       `json:"endpoint,omitempty"`
	IdentityEndpoint string       `json:"identity-endpoint,omitempty"`
	StorageEndpoint  string       `json:"storage-endpoint,omitempty"`
	Regions          []wireRegion `json:"regions"`
	CACerts          []string     `json:"ca-certificates,omitempty"`
	SkipTLSVerify    bool         `json:"skip-tls-verify,omitempty"`
	HostCloudRegion  string       `json:"host-cloud-region,omitempty"`
	HostsController  bool         `json:"is-controller-cloud,omitempty"`
}

type namedCloud struct {
	Name  string    `json:"name"`
	Cloud wireCloud `json:"cloud"`
	Force bool      `json:"force,omitempty"`
}

func (s CloudSpec) wire() wireCloud {
	w := wireCloud{
		Type: s.Type, AuthTypes: s.AuthTypes, Endpoint: s.Endpoint, IdentityEndpoint: s.IdentityEndpoint,
		StorageEndpoint: s.StorageEndpoint, SkipTLSVerify: s.SkipTLSVerify, HostCloudRegion: s.HostCloudRegion,
	}
	for _, pem := range s.CACerts {
		w.CACerts = append(w.CACerts, input.PEM(pem))
	}
	for _, region := range s.Regions {
		w.Regions = append(w.Regions, wireRegion(region))
	}
	if len(w.Regions) == 0 {
		w.Regions = []wireRegion{{Name: "default"}} // the controller adds it on create, but not on update
	}
	return w
}

func (w wireCloud) cloud(name string) Cloud {
	spec := CloudSpec{
		Name: name, Type: w.Type, AuthTypes: w.AuthTypes, Endpoint: w.Endpoint, IdentityEndpoint: w.IdentityEndpoint,
		StorageEndpoint: w.StorageEndpoint, CACerts: w.CACerts, SkipTLSVerify: w.SkipTLSVerify, HostCloudRegion: w.HostCloudRegion,
	}
	for _, region := range w.Regions {
		spec.Regions = append(spec.Regions, Region(region))
	}
	return Cloud{CloudSpec: spec, HostsController: w.HostsController}
}

// List yields the clouds that the user can see, by name.
func (s *CloudService) List(ctx context.Context) iter.Seq2[Cloud, error] {
	return stream(func() (clouds []Cloud, err error) {
		response, err := fetch[struct {
			Clouds map[string]wireCloud `json:"clouds"`
		}](ctx, s.api, call{op: "list clouds", facade: "Cloud", method: "Clouds"})
		if err != nil {
			return nil, err
		}
		for _, tag := range slices.Sorted(maps.Keys(response.Clouds)) {
			clouds = append(clouds, response.Clouds[tag].cloud(strings.TrimPrefix(tag, "cloud-")))
		}
		return clouds, nil
	})
}

type cloudResult struct {
	Cloud wireCloud    `json:"cloud"`
	Error *remoteError `json:"error"`
}

func (r cloudResult) failure() error { return r.Error.orNil() }

// Get returns one cloud. Only a superuser is told that it does not exist;
// others get [rackwright.ErrForbidden].
func (s *CloudService) Get(ctx context.Context, name string) (Cloud, error) {
	c := call{op: "get cloud " + name, facade: "Cloud", method: "Cloud", params: entities("cloud-" + name)}
	if err := check(c.op, checkCloud(name)); err != nil {
		return Cloud{}, err
	}
	response, err := fetch[results[cloudResult]](ctx, s.api, c)
	if err != nil {
		return Cloud{}, err
	}
	return response.Results[0].Cloud.cloud(name), nil
}

// Create adds a cloud, which takes a superuser.
func (s *CloudService) Create(ctx context.Context, spec CloudSpec, options CreateCloudOptions) (Cloud, error) {
	c := call{op: "add cloud " + spec.Name, facade: "Cloud", method: "AddCloud", effect: named, params: namedCloud{spec.Name, spec.wire(), options.Force}}
	if err := check(c.op, spec.Validate()); err != nil {
		return Cloud{}, err
	}
	if err := exec(ctx, s.api, c); err != nil {
		return Cloud{}, err
	}
	return spec.wire().cloud(spec.Name), nil
}

// Update replaces a cloud's whole definition, so start from what Get returned.
func (s *CloudService) Update(ctx context.Context, spec CloudSpec) error {
	c := call{op: "update cloud " + spec.Name, facade: "Cloud", method: "UpdateCloud", effect: absolute}
	if err := check(c.op, spec.Validate()); err != nil {
		return err
	}
	c.params = under("clouds", namedCloud{Name: spec.Name, Cloud: spec.wire()})
	return execOne(ctx, s.api, c)
}

// Delete removes a cloud, and every user's credentials for it. While a model is
// on the cloud, it is a conflict.
func (s *CloudService) Delete(ctx context.Context, name string) error {
	c := call{op: "remove cloud " + name, facade: "Cloud", method: "RemoveClouds", effect: named, params: entities("cloud-" + name)}
	if err := check(c.op, checkCloud(name)); err != nil {
		return err
	}
	return execOne(ctx, s.api, c)
}
