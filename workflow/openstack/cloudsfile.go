package openstack

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/yamldoc"
)

// ConfigFromCloudsFile reads one entry of a clouds.yaml, with the secure.yaml
// beside it. An empty path means OS_CLIENT_CONFIG_FILE, or else the first file
// in the working directory, ~/.config/openstack and /etc/openstack. An empty
// name means OS_CLOUD, or else the file's only entry.
//
// The file wins over the environment, which only fills its gaps: OS_PASSWORD,
// OS_APPLICATION_CREDENTIAL_SECRET and OS_REGION_NAME. A password that is still
// missing is left for the caller to set, and [New] reports it.
func ConfigFromCloudsFile(path, name string) (Config, error) {
	if path = cmp.Or(path, findCloudsFile()); path == "" {
		return Config{}, invalid("read clouds.yaml", "there is none in %s; %s", strings.Join(cloudsDirs(), ", "), howToLogIn)
	}
	op := "read " + path
	entries, err := readClouds(path)
	if err != nil {
		return Config{}, err
	}
	names := slices.Sorted(maps.Keys(entries))
	if name = cmp.Or(name, input.Value(os.Getenv("OS_CLOUD"))); name == "" && len(names) == 1 {
		name = names[0]
	}
	entry, found := entries[name]
	switch {
	case len(names) == 0:
		return Config{}, invalid(op, `it has no entry under "clouds:"; %s`, howToLogIn)
	case name == "":
		return Config{}, invalid(op, "it has several clouds; set OS_CLOUD to one of %q", names)
	case !found:
		return Config{}, invalid(op, "it has no cloud %q, only %q%s", name, names, input.DidYouMean(name, names))
	}
	dir := filepath.Dir(path)
	if secure := cmp.Or(os.Getenv("OS_CLIENT_SECURE_FILE"), findFile("secure", dir)); secure != "" {
		secrets, err := readClouds(secure)
		if err != nil {
			return Config{}, err
		}
		maps.Copy(entry.settings, secrets[name].settings)
	}
	if entry.get("auth_url") == "" {
		return Config{}, invalid(op, `cloud %q has no auth_url under "auth:"; add it, since vendor profiles are not read`, name)
	}
	if err := entry.pickRegion(op); err != nil {
		return Config{}, err
	}
	entry.completeFromEnv()
	return entry.config(op, dir)
}

type cloudsEntry struct {
	settings
	regions []cloudsRegion
}

type cloudsRegion struct {
	name   string
	values settings
}

func (e cloudsEntry) pickRegion(op string) error {
	region := cmp.Or(e.get("region_name"), input.Value(os.Getenv("OS_REGION_NAME")))
	if len(e.regions) > 0 {
		region = cmp.Or(region, e.regions[0].name)
		i := slices.IndexFunc(e.regions, func(r cloudsRegion) bool { return r.name == region })
		if i < 0 {
			return invalid(op, `the region %q is not under "regions:"; correct region_name or OS_REGION_NAME`, region)
		}
		maps.Copy(e.settings, e.regions[i].values)
	}
	e.settings["region_name"] = region
	return nil
}

func readClouds(path string) (map[string]cloudsEntry, error) {
	var file struct {
		Clouds map[string]yaml.Node `yaml:"clouds"`
	}
	data, err := yamldoc.ReadFile(path)
	if err == nil {
		err = yamldoc.Unmarshal(data, &file)
	}
	if err != nil {
		return nil, unreadableFile(path, err)
	}
	entries := map[string]cloudsEntry{}
	for name, node := range file.Clouds {
		entry := cloudsEntry{settings: settings{}}
		if err := entry.read(&node); err != nil {
			return nil, unreadableFile(path, err)
		}
		entries[name] = entry
	}
	return entries, nil
}

// read flattens a mapping and its "auth" block into the entry's settings.
func (e *cloudsEntry) read(node *yaml.Node) error {
	var fields map[string]yaml.Node
	if err := yamldoc.Decode(node, &fields); err != nil {
		return err
	}
	var auth *yaml.Node
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value := fields[name]
		if value.Alias != nil {
			value = *value.Alias
		}
		switch key := strings.ReplaceAll(strings.ToLower(name), "-", "_"); {
		case key == "auth":
			auth = &value
		case key == "regions":
			if err := e.readRegions(&value); err != nil {
				return err
			}
		case value.Kind == yaml.ScalarNode && value.ShortTag() != "!!null" && value.Value != "":
			e.settings[key] = value.Value // as written, so that a password of 0123 is no number
		}
	}
	if auth != nil {
		return e.read(auth)
	}
	return nil
}

func (e *cloudsEntry) readRegions(list *yaml.Node) error {
	var items []yaml.Node
	if err := yamldoc.Decode(list, &items); err != nil {
		return err
	}
	for _, item := range items {
		var region struct {
			Name   string    `yaml:"name"`
			Values yaml.Node `yaml:"values"`
		}
		if yamldoc.Decode(&item, &region.Name) != nil {
			if err := yamldoc.Decode(&item, &region); err != nil {
				return err
			}
		}
		overrides := cloudsEntry{settings: settings{}}
		if !region.Values.IsZero() {
			if err := overrides.read(&region.Values); err != nil {
				return err
			}
		}
		e.regions = append(e.regions, cloudsRegion{region.Name, overrides.settings})
	}
	return nil
}

func cloudsDirs() []string {
	dirs := []string{"."}
	if base := os.Getenv("XDG_CONFIG_HOME"); base != "" {
		dirs = append(dirs, filepath.Join(base, "openstack"))
	}
	if home, err := os.UserHomeDir(); err == nil {
		dirs = append(dirs, filepath.Join(home, ".config", "openstack"))
	}
	return append(dirs, "/etc/openstack")
}

func findCloudsFile() string {
	return cmp.Or(input.Value(os.Getenv("OS_CLIENT_CONFIG_FILE")), findFile("clouds", cloudsDirs()...))
}

func findFile(stem string, dirs ...string) string {
	for _, dir := range dirs {
		for _, extension := range []string{".yaml", ".yml", ".json"} {
			path := filepath.Join(dir, stem+extension)
			if _, err := os.Stat(path); err == nil {
				return path
			}
		}
	}
	return ""
}

func unreadableFile(path string, err error) error {
	failure := &rackwright.Error{Kind: rackwright.ErrInvalid, System: system, Op: fmt.Sprint("read ", path), Err: err}
	if detail := detailOf(err); detail != nil {
		failure.Message, failure.Fields, failure.Err = detail.Message, detail.Fields, nil
	}
	return failure
}
