package incus

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/yamldoc"
)

// ConfigFromEnv finds the server as the incus command does. It takes the remote
// that INCUS_REMOTE names, or else the default remote of config.yml, or else
// the local socket: INCUS_SOCKET, the one in INCUS_DIR, or the system's.
// INCUS_PROJECT overrides the remote's project.
//
// Unlike the command, it prefers INCUS_SOCKET to a default remote, so that
// setting it never sends a write elsewhere.
func ConfigFromEnv() (Config, error) {
	name := strings.TrimSuffix(env("INCUS_REMOTE"), ":")
	if name == "" && env("INCUS_SOCKET") != "" {
		name = "local"
	}
	config, err := ConfigFromRemote(name)
	if err == nil {
		config.Project = cmp.Or(env("INCUS_PROJECT"), config.Project)
	}
	return config, err
}

// ConfigFromRemote returns the settings of one of the incus command's remotes,
// or of its default remote for "". It reads config.yml and the certificates
// beside it, in INCUS_CONF or the user's config directory, and the system's
// remotes in INCUS_GLOBAL_CONF or /etc/incus. Of several addresses, it takes
// the first.
func ConfigFromRemote(name string) (Config, error) {
	config, err := loadRemote(strings.TrimSuffix(input.Value(name), ":"))
	if err != nil {
		var problems input.Problems
		problems.Add("", err)
		return Config{}, problems.Err(system, "find the server")
	}
	return config, nil
}

func env(name string) string { return input.Value(os.Getenv(name)) }

type cliFile struct {
	DefaultRemote string            `yaml:"default-remote"`
	Remotes       map[string]remote `yaml:"remotes"`
}

type remote struct {
	Addr     string `yaml:"addr"`
	Protocol string `yaml:"protocol"`
	AuthType string `yaml:"auth_type"`
	Project  string `yaml:"project"`
	// dir holds the file that defines it.
	dir string
}

func loadRemote(name string) (Config, error) {
	userDir := cliDir()
	remotes := map[string]remote{}
	var defaultName string
	for _, dir := range []string{cmp.Or(env("INCUS_GLOBAL_CONF"), "/etc/incus"), userDir} {
		file, err := readCLIFile(dir)
		if err != nil {
			return Config{}, err
		}
		defaultName = input.Value(file.DefaultRemote) // only the user's counts
		for key, r := range file.Remotes {
			r.dir = dir
			remotes[key] = r
		}
	}
	remotes["local"] = remote{Addr: "unix://", Project: remotes["local"].Project} // only its project can be changed
	name = cmp.Or(name, defaultName, "local")
	r, found := remotes[name]
	if !found {
		names := slices.Sorted(maps.Keys(remotes))
		return Config{}, fmt.Errorf("there is no remote %q in %s, only %q%s", name, filepath.Join(userDir, "config.yml"), names, input.DidYouMean(name, names))
	}
	return r.config(name, userDir)
}

// cliDir follows newer releases to the platform's directory if it is in use.
func cliDir() string {
	if dir := env("INCUS_CONF"); dir != "" {
		return dir
	}
	if base, err := os.UserConfigDir(); err == nil && exists(filepath.Join(base, "incus")) {
		return filepath.Join(base, "incus")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".config", "incus")
	}
	return ""
}

func readCLIFile(dir string) (file cliFile, _ error) {
	path := filepath.Join(dir, "config.yml")
	if dir == "" || !exists(path) {
		return file, nil
	}
	data, err := yamldoc.ReadFile(path)
	if err == nil {
		err = yamldoc.Unmarshal(data, &file)
	}
	if err != nil {
		var problems input.Problems
		problems.Add(path, err)
		return file, problems.Err("", "")
	}
	return file, nil
}

func (r remote) config(name, userDir string) (Config, error) {
	first, _, _ := strings.Cut(r.Addr, ",")
	config := Config{URL: input.Value(first), Project: input.Value(r.Project)}
	if protocol := strings.ToLower(input.Value(r.Protocol)); protocol != "" && protocol != "incus" {
		return Config{}, fmt.Errorf("remote %q is an image server (%s), not an Incus server; set INCUS_REMOTE to another", name, protocol)
	}
	if socket, ok := socketPath(config.URL); ok {
		return localConfig(socket, config.Project)
	}
	if strings.EqualFold(input.Value(r.AuthType), "oidc") {
		return Config{}, fmt.Errorf("remote %q signs in by OIDC, which this client does not speak; add it with a trust token, or pass a signed-in client as Transport.HTTPClient", name)
	}
	if _, err := parseAddress(config.URL, false); err != nil {
		return Config{}, fmt.Errorf("remote %q: %w", name, err)
	}
	pair := filepath.Join(userDir, "client")
	if own := filepath.Join(r.dir, "clientcerts", name); exists(own + ".crt") {
		pair = own
	}
	if err := config.LoadClientCert(pair+".crt", pair+".key"); err != nil {
		return Config{}, err
	}
	var err error
	if path := filepath.Join(r.dir, "servercerts", name+".crt"); exists(path) {
		config.ServerCert, err = readText(path)
	} else if exists(pair + ".ca") {
		config.TLS.CACert, err = readText(pair + ".ca")
	}
	return config, err
}

// localConfig finds the socket if none is given. A user who may not write to it
// gets the restricted one beside it, and that user's own project.
func localConfig(socket, project string) (Config, error) {
	if socket = cmp.Or(socket, env("INCUS_SOCKET")); socket != "" {
		socket, _ = socketPath(socket)
		return Config{URL: "unix://" + socket, Project: project}, nil
	}
	dirs := []string{"/run/incus", "/var/lib/incus"}
	if dir := env("INCUS_DIR"); dir != "" {
		dirs = []string{dir}
	}
	for _, dir := range dirs {
		if socket = filepath.Join(dir, "unix.socket"); !exists(socket) {
			continue
		}
		if !writable(socket) && writable(socket+".user") {
			socket, project = socket+".user", cmp.Or(project, "user-"+strconv.Itoa(os.Geteuid()))
		}
		return Config{URL: "unix://" + socket, Project: project}, nil
	}
	return Config{}, errors.New("there is no unix.socket in " + strings.Join(dirs, " or ") +
		`; set INCUS_SOCKET to the server's socket, or INCUS_REMOTE to a remote made by "incus remote add"`)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
