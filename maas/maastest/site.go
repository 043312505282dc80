package maastest

import (
	"net/http"
	"strconv"
)

type wireVersion struct {
	Capabilities []string `json:"capabilities"`
	Version      string   `json:"version"`
	Subversion   string   `json:"subversion"`
}

func (r *region) version(*call) (any, error) {
	version := wireVersion{Capabilities: []string{"networks-management", "static-ipaddresses", "authenticate-api"}, Version: "3.4.10"}
	if r.config.VMHostsRemoved {
		version.Version = "3.8.0"
	}
	return version, nil
}

type wireUser struct {
	Superuser bool   `json:"is_superuser"`
	Username  string `json:"username"`
	Email     string `json:"email"`
	Local     bool   `json:"is_local"`
	URI       string `json:"resource_uri"`
}

func wireUserOf(name string) wireUser {
	return wireUser{name == Admin, name, name + "@example.com", true, uri("users/%s/", name)}
}

func (*region) whoami(c *call) (any, error) { return wireUserOf(c.user), nil }

func (r *region) defaultSeries() string {
	if len(r.config.Series) == 0 {
		return "noble"
	}
	return r.config.Series[0]
}

func (r *region) getConfig(c *call) (any, error) {
	switch name := c.query.Get("name"); name {
	case "default_distro_series":
		return r.defaultSeries(), nil
	case "default_osystem":
		return "ubuntu", nil
	case "enable_disk_erasing_on_release":
		return r.config.EraseOnRelease, nil
	default:
		return nil, refuse(http.StatusBadRequest, "%s is not a valid config setting.", name)
	}
}

var architectures = []string{"amd64", "arm64"}

type wireImage struct {
	ID           int    `json:"id"`
	Type         string `json:"type"`
	Name         string `json:"name"`
	Architecture string `json:"architecture"`
	LastDeployed null   `json:"last_deployed"`
	Platform     string `json:"platform"`
	Subarches    string `json:"subarches"`
	Platforms    string `json:"supported_platforms"`
	URI          string `json:"resource_uri"`
}

func (r *region) listImages(*call) (any, error) {
	images := []wireImage{}
	for _, series := range r.config.Series {
		for _, architecture := range architectures {
			id := len(images) + 1
			images = append(images, wireImage{
				ID: id, Type: "Synced", Name: "ubuntu/" + series, Architecture: architecture + "/" + kernelOf(series),
				Platform: "generic", Subarches: "generic," + kernelOf(series), Platforms: "generic", URI: uri("boot-resources/%d/", id),
			})
		}
	}
	return images, nil
}

func kernelOf(series string) string {
	if release, ok := map[string]string{"focal": "20.04", "jammy": "22.04", "noble": "24.04"}[series]; ok {
		return "ga-" + release
	}
	return "generic"
}

// wireGroup is a zone or a pool.
type wireGroup struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	ID          int    `json:"id"`
	URI         string `json:"resource_uri"`
}

func (r *region) wireZone(name string) wireGroup {
	return wireGroup{Name: name, ID: r.zones.id(name), URI: uri("zones/%s/", name)}
}

func (r *region) wirePool(name string) wireGroup {
	return wireGroup{Name: name, ID: r.pools.id(name), URI: uri("resourcepool/%d/", r.pools.id(name))}
}

func (r *region) listZones(*call) (any, error) { return mapSlice(r.zones.list, r.wireZone), nil }
func (r *region) listPools(*call) (any, error) { return mapSlice(r.pools.list, r.wirePool), nil }

func (r *region) readPool(c *call) (any, error) {
	if name, ok := r.pools.byID(c.ids[0]); ok {
		return r.wirePool(name), nil
	}
	return nil, notFound("ResourcePool")
}

func (n *names) byID(text string) (string, bool) {
	id, err := strconv.Atoi(text)
	if i := id - n.firstID; err == nil && i >= 0 && i < len(n.list) {
		return n.list[i], true
	}
	return "", false
}
