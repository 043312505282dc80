package jujutest

import (
	"maps"
	"slices"
	"strings"
)

type region struct {
	Name             string `json:"name"`
	Endpoint         string `json:"endpoint,omitempty"`
	IdentityEndpoint string `json:"identity-endpoint,omitempty"`
	StorageEndpoint  string `json:"storage-endpoint,omitempty"`
}

// wireCloud has no "config": a 3.6 controller accepts that key and stores nothing.
type wireCloud struct {
	Type             string   `json:"type"`
	AuthTypes        []string `json:"auth-types,omitempty"`
	Endpoint         string   `json:"endpoint,omitempty"`
	IdentityEndpoint string   `json:"identity-endpoint,omitempty"`
	StorageEndpoint  string   `json:"storage-endpoint,omitempty"`
	HostCloudRegion  string   `json:"host-cloud-region,omitempty"`
	Regions          []region `json:"regions,omitempty"`
	CACerts          []string `json:"ca-certificates,omitempty"`
	SkipTLSVerify    bool     `json:"skip-tls-verify,omitempty"`
	HostsController  bool     `json:"is-controller-cloud,omitempty"`
}

type cloud struct {
	wireCloud
	models int
}

func newCloud(provider, authType string) *cloud {
	return &cloud{wireCloud: wireCloud{Type: provider, AuthTypes: []string{authType}, Regions: []region{{Name: defaultRegion}}}}
}

func (c *call) listClouds(none) (map[string]map[string]wireCloud, *Error) {
	clouds := map[string]wireCloud{}
	for name, found := range c.clouds {
		if c.user.superuser || name == homeCloud {
			clouds["cloud-"+name] = found.wireCloud
		}
	}
	return map[string]map[string]wireCloud{"clouds": clouds}, nil
}

type cloudResult struct {
	Cloud *wireCloud `json:"cloud,omitempty"`
	Error *Error     `json:"error,omitempty"`
}

func (c *call) getClouds(params entities) (results[cloudResult], *Error) {
	return each(params.Entities, func(e entity) cloudResult {
		name := strings.TrimPrefix(e.Tag, "cloud-")
		switch {
		case !c.user.superuser && name != homeCloud:
			return cloudResult{Error: denied()}
		case c.clouds[name] == nil:
			return cloudResult{Error: notFound("cloud %q", name)}
		}
		return cloudResult{Cloud: &c.clouds[name].wireCloud}
	})
}

type cloudParams struct {
	Name  string    `json:"name"`
	Cloud wireCloud `json:"cloud"`
	Force bool      `json:"force"`
}

func (c *call) addCloud(params cloudParams) (none, *Error) {
	switch {
	case !c.user.superuser:
		return none{}, denied()
	case !params.Force && !slices.Contains([]string{"kubernetes", "lxd", "maas", "openstack"}, params.Cloud.Type):
		return none{}, errorf("incompatible clouds", "cloud type %q is not whitelisted for controller cloud type \"lxd\"", params.Cloud.Type)
	case len(params.Cloud.AuthTypes) == 0:
		return none{}, errorf("not valid", "invalid cloud: empty auth-types not valid")
	case c.clouds[params.Name] != nil:
		return none{}, errorf("already exists", "cloud %q already exists", params.Name)
	}
	if len(params.Cloud.Regions) == 0 {
		params.Cloud.Regions = []region{{Name: defaultRegion}}
	}
	c.clouds[params.Name] = &cloud{wireCloud: params.Cloud}
	return none{}, nil
}

func (c *call) updateClouds(params struct {
	Clouds []cloudParams `json:"clouds"`
}) (errorResults, *Error) {
	if !c.user.superuser {
		return errorResults{}, denied()
	}
	return eachError(params.Clouds, func(p cloudParams) *Error {
		found := c.clouds[p.Name]
		switch {
		case found == nil:
			return notFound("cloud %q", p.Name)
		case len(p.Cloud.Regions) == 0:
			return errorf("not valid", "cloud with no regions not valid")
		}
		p.Cloud.HostsController = found.HostsController
		found.wireCloud = p.Cloud
		return nil
	})
}

func (c *call) removeClouds(params entities) (errorResults, *Error) {
	return eachError(params.Entities, func(e entity) *Error {
		name := strings.TrimPrefix(e.Tag, "cloud-")
		switch found := c.clouds[name]; {
		case !c.user.superuser:
			return denied()
		case found == nil:
			return notFound("cloud %q", name)
		case found.models > 0:
			return errorf("", "cloud is used by %d model(s)", found.models)
		}
		delete(c.clouds, name)
		maps.DeleteFunc(c.credentials, func(key credentialKey, _ *credential) bool { return key.cloud == name })
		return nil
	})
}
