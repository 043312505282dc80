package juju

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// ConfigFromEnv reads the Terraform provider's variables:
// JUJU_CONTROLLER_ADDRESSES, JUJU_USERNAME and JUJU_PASSWORD or JUJU_CLIENT_ID
// and JUJU_CLIENT_SECRET, JUJU_CA_CERT and JUJU_CONNECTION_TIMEOUT.
//
// Without JUJU_CONTROLLER_ADDRESSES it starts from the CLI's files, for the
// controller in JUJU_CONTROLLER or JUJU_MODEL or else the current one. With it,
// the files are not read, so a stored password never goes to another address.
func ConfigFromEnv() (Config, error) { return ConfigFromEnvFor("") }

// ConfigFromEnvFor is [ConfigFromEnv] for the CLI's controller of that name.
// If JUJU_CONTROLLER_ADDRESSES is set too, the variables may describe another
// controller, and count only if the CLI's files list none at all.
func ConfigFromEnvFor(controller string) (Config, error) {
	addresses := env("JUJU_CONTROLLER_ADDRESSES")
	if controller != "" && addresses != "" {
		config, err := ConfigFromFiles("", controller)
		if errors.Is(err, errNoControllers) {
			if config, err = ConfigFromEnv(); err == nil {
				config.ControllerName = controller
			}
		}
		return config, err
	}
	modelsController, model, qualified := strings.Cut(env("JUJU_MODEL"), ":")
	if !qualified {
		modelsController, model = "", modelsController
	}
	config := Config{Addresses: []string{addresses}}
	if addresses == "" {
		var err error
		if config, err = configFromChosenFiles(controller, modelsController); err != nil {
			return Config{}, err
		}
	}
	if addresses != "" || modelsController == "" || modelsController == config.ControllerName {
		config.Model = cmp.Or(model, config.Model)
	}
	var problems input.Problems
	config.applyEnv(&problems)
	if addresses != "" {
		parsed, err := parseAddresses(config.Addresses)
		problems.Add("JUJU_CONTROLLER_ADDRESSES", err)
		config.Addresses = parsed
	}
	if err := problems.Err(system, "read the environment"); err != nil {
		return Config{}, err
	}
	return config, nil
}

func configFromChosenFiles(asked, modelsController string) (Config, error) {
	named := env("JUJU_CONTROLLER")
	if asked == "" && named != "" && modelsController != "" && named != modelsController {
		return Config{}, invalidf("read the environment", "JUJU_CONTROLLER names %q but JUJU_MODEL names %q; unset one", named, modelsController)
	}
	config, err := ConfigFromFiles("", cmp.Or(asked, named, modelsController))
	if errors.Is(err, errNoControllers) {
		return Config{}, &rackwright.Error{
			Kind: rackwright.ErrInvalid, System: system, Op: "read the environment",
			Message: "set JUJU_CONTROLLER_ADDRESSES, JUJU_USERNAME, JUJU_PASSWORD and JUJU_CA_CERT " +
				"(for JAAS: JUJU_CLIENT_ID and JUJU_CLIENT_SECRET), or point JUJU_DATA at the Juju CLI's files",
			Err: errors.Unwrap(err),
		}
	}
	return config, err
}

func (c *Config) applyEnv(problems *input.Problems) {
	if ca := env("JUJU_CA_CERT"); ca != "" {
		c.TLS.CACert = input.PEM(ca)
		if !strings.Contains(ca, "-----BEGIN") {
			problems.Addf("JUJU_CA_CERT", "must hold the certificate's PEM text, not a file name or base64")
		}
	}
	if text := env("JUJU_CONNECTION_TIMEOUT"); text != "" {
		var err error
		c.ConnectTimeout, err = parseTimeout(text)
		problems.Add("JUJU_CONNECTION_TIMEOUT", err)
	}
	require := func(name string, missing bool) {
		if missing {
			problems.Addf(name, "is not set")
		}
	}
	if id, secret := env("JUJU_CLIENT_ID"), env("JUJU_CLIENT_SECRET"); id != "" || secret != "" {
		c.Username, c.Password, c.SessionToken = "", rackwright.Secret{}, rackwright.Secret{}
		c.ClientID, c.ClientSecret = id, rackwright.NewSecret(secret)
		require("JUJU_CLIENT_ID", id == "")
		require("JUJU_CLIENT_SECRET", secret == "")
		return
	}
	if user := env("JUJU_USERNAME"); user != "" && user != c.Username {
		c.Username, c.Password, c.SessionToken = user, rackwright.Secret{}, rackwright.Secret{}
	}
	// Spaces and quotes may belong to a password; a line end cannot.
	if password := strings.TrimRight(os.Getenv("JUJU_PASSWORD"), "\r\n"); password != "" {
		c.Password, c.SessionToken = rackwright.NewSecret(password), rackwright.Secret{}
	}
	if !c.SessionToken.IsZero() {
		return
	}
	require("JUJU_USERNAME", c.Username == "")
	if c.Password.IsZero() && c.ControllerName != "" {
		problems.Addf("JUJU_PASSWORD", "is not set, and the CLI's files hold no password for controller %q "+
			"(after \"juju login\" they hold a macaroon, which this client cannot use)", c.ControllerName)
		return
	}
	require("JUJU_PASSWORD", c.Password.IsZero())
}

func parseTimeout(text string) (time.Duration, error) {
	if seconds, err := strconv.ParseUint(text, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second, nil
	}
	if d, err := time.ParseDuration(text); err == nil && d >= 0 {
		return d, nil
	}
	return 0, fmt.Errorf(`%q is not a number of seconds or a duration like "2m"`, text)
}

func env(name string) string { return input.Value(os.Getenv(name)) }
