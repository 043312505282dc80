package juju

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/yamldoc"
)

var errNoControllers = errors.New("no controller is listed")

// storedController is an entry of controllers.yaml, and the details that
// show-controller prints.
type storedController struct {
	UUID           string   `yaml:"uuid"`
	ControllerUUID string   `yaml:"controller-uuid"`
	Endpoints      []string `yaml:"api-endpoints"`
	CACert         string   `yaml:"ca-cert"`
	PublicHostname string   `yaml:"public-hostname"`
	Proxy          struct {
		Type   string `yaml:"type"`
		Config struct {
			APIHost   string `yaml:"api-host"`
			CACert    string `yaml:"ca-cert"`
			Namespace string `yaml:"namespace"`
			Port      string `yaml:"remote-port"`
			Service   string `yaml:"service"`
			Token     string `yaml:"service-account-token"`
		} `yaml:"config"`
	} `yaml:"proxy-config"`
}

type storedAccount struct {
	User        string `yaml:"user"`
	Password    string `yaml:"password"`
	AccessToken string `yaml:"access-token"`
}

// ConfigFromFiles reads a controller's settings from the Juju CLI's files,
// which it never writes. An empty dir means $JUJU_DATA or the CLI's default, and
// an empty name the current controller. The files hold no password after
// "juju login"; set one on the result.
func ConfigFromFiles(dir, controller string) (Config, error) {
	const op = "read the Juju CLI's files"
	var controllers struct {
		Current     string                      `yaml:"current-controller"`
		Controllers map[string]storedController `yaml:"controllers"`
	}
	var accounts struct {
		Controllers map[string]storedAccount `yaml:"controllers"`
	}
	var models struct {
		Controllers map[string]struct {
			Current string `yaml:"current-model"`
		} `yaml:"controllers"`
	}
	if dir = cmp.Or(dir, dataDir()); dir == "" {
		return Config{}, &rackwright.Error{Kind: rackwright.ErrInvalid, System: system, Op: op, Err: fmt.Errorf("%w: there is no home directory", errNoControllers)}
	}
	var problems input.Problems
	readFile(&problems, filepath.Join(dir, "controllers.yaml"), &controllers)
	readFile(&problems, filepath.Join(dir, "accounts.yaml"), &accounts)
	readFile(&problems, filepath.Join(dir, "models.yaml"), &models)
	if err := problems.Err(system, op); err != nil {
		return Config{}, err
	}
	if len(controllers.Controllers) == 0 {
		cause := fmt.Errorf("%w in %s", errNoControllers, filepath.Join(dir, "controllers.yaml"))
		return Config{}, &rackwright.Error{Kind: rackwright.ErrInvalid, System: system, Op: op, Err: cause}
	}
	name, err := chooseController(op, controllers.Controllers, cmp.Or(input.Value(controller), input.Value(controllers.Current)))
	if err != nil {
		return Config{}, err
	}
	return controllers.Controllers[name].config(op, name, accounts.Controllers[name], models.Controllers[name].Current)
}

// ParseShowController reads the JSON or YAML that "juju show-controller
// --show-password" prints. The name may be empty if it shows one controller.
// That output has no proxy-config, so the result's Proxy is nil.
func ParseShowController(output []byte, controller string) (Config, error) {
	const op = "read show-controller output"
	var shown map[string]struct {
		Details      storedController `yaml:"details"`
		Account      storedAccount    `yaml:"account"`
		CurrentModel string           `yaml:"current-model"`
	}
	var problems input.Problems
	problems.Add("", yamldoc.Unmarshal(output, &shown))
	if len(shown) == 0 {
		problems.Addf("", `found no controller; give all that "juju show-controller --show-password" prints, as JSON or YAML`)
	}
	if err := problems.Err(system, op); err != nil {
		return Config{}, err
	}
	name, err := chooseController(op, shown, input.Value(controller))
	if err != nil {
		return Config{}, err
	}
	entry := shown[name]
	return entry.Details.config(op, name, entry.Account, entry.CurrentModel)
}

func dataDir() string {
	if dir := env("JUJU_DATA"); dir != "" {
		return dir
	}
	if appData := os.Getenv("APPDATA"); runtime.GOOS == "windows" && appData != "" {
		return filepath.Join(appData, "Juju")
	}
	if data := env("XDG_DATA_HOME"); data != "" {
		return filepath.Join(data, "juju")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "share", "juju")
	}
	return ""
}

// readFile takes a missing file for an empty one, as the CLI does.
func readFile(problems *input.Problems, path string, into any) {
	data, err := yamldoc.ReadFile(path)
	if err == nil {
		err = yamldoc.Unmarshal(data, into)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		problems.Add(path, err)
	}
}

func chooseController[T any](op string, controllers map[string]T, name string) (string, error) {
	names := slices.Sorted(maps.Keys(controllers))
	switch _, found := controllers[name]; {
	case found:
		return name, nil
	case name == "" && len(names) == 1:
		return names[0], nil
	case name == "":
		return "", invalidf(op, "name one of the controllers: %s", strings.Join(names, ", "))
	}
	return "", invalidf(op, "no controller is called %q; there are: %s%s", name, strings.Join(names, ", "), input.DidYouMean(name, names))
}

func (s storedController) config(op, name string, account storedAccount, model string) (Config, error) {
	config := Config{
		ControllerName: name, ControllerUUID: input.Value(cmp.Or(s.UUID, s.ControllerUUID)),
		Addresses: s.Endpoints, TLS: rackwright.TLS{CACert: input.PEM(s.CACert)}, PublicHostname: input.Value(s.PublicHostname),
		Username: input.Value(account.User), Password: rackwright.NewSecret(account.Password), Model: input.Value(model),
	}
	if config.Password.IsZero() {
		config.SessionToken = rackwright.NewSecret(input.Value(account.AccessToken))
	}
	if proxy := s.Proxy.Config; input.Value(s.Proxy.Type) == "kubernetes-port-forward" {
		port, err := strconv.ParseUint(cmp.Or(input.Value(proxy.Port), defaultPort), 10, 16)
		if err != nil {
			return Config{}, invalidf(op, "controller %q has a proxy-config whose remote-port is not a port number", name)
		}
		config.Proxy = &KubernetesProxy{
			URL: input.Value(proxy.APIHost), CACert: input.PEM(proxy.CACert), Token: rackwright.NewSecret(input.Value(proxy.Token)),
			Namespace: input.Value(proxy.Namespace), Service: input.Value(proxy.Service), Port: int(port),
		}
	}
	if len(config.Addresses) == 0 && config.Proxy == nil {
		return Config{}, invalidf(op, "controller %q has no api-endpoints; it may not have finished bootstrapping", name)
	}
	return config, nil
}
