package rancher

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

const maxCLIConfigBytes = 8 << 20

// ConfigFromEnv reads the variables of Rancher's Terraform provider:
// RANCHER_URL; RANCHER_TOKEN_KEY, or RANCHER_ACCESS_KEY with RANCHER_SECRET_KEY;
// and optionally RANCHER_CA_CERTS (PEM text) and RANCHER_INSECURE.
//
// If neither an address nor a key is set, it takes the current server from the
// Rancher CLI's cli2.json, in RANCHER_CONFIG_DIR or ~/.rancher. The two sources
// are never mixed, so a saved token cannot go to another server.
func ConfigFromEnv() (Config, error) {
	const op = "read the environment"
	env := func(name string) string { return input.Value(os.Getenv(name)) }
	address, token := env("RANCHER_URL"), env("RANCHER_TOKEN_KEY")
	accessKey, secretKey := env("RANCHER_ACCESS_KEY"), env("RANCHER_SECRET_KEY")
	if address+token+accessKey+secretKey == "" {
		config, err := readCLIConfig(env("RANCHER_CONFIG_DIR"))
		if err == nil {
			return config, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return Config{}, invalid(op, "RANCHER_URL and RANCHER_TOKEN_KEY are not set, and %v", err)
		}
	}

	var problems input.Problems
	if address == "" {
		problems.Addf("RANCHER_URL", "is not set; set it to an address like %q", urlRules.Example)
	}
	switch {
	case token != "":
	case accessKey == "" && secretKey == "":
		problems.Addf("RANCHER_TOKEN_KEY", `is not set; set it to the bearer token of an API key, like "token-abcde:secret"`)
	case accessKey == "":
		problems.Addf("RANCHER_ACCESS_KEY", "is not set, although RANCHER_SECRET_KEY is")
	case secretKey == "":
		problems.Addf("RANCHER_SECRET_KEY", "is not set, although RANCHER_ACCESS_KEY is")
	default:
		token = accessKey + ":" + secretKey
	}
	insecure, err := strconv.ParseBool(strings.ToLower(cmp.Or(env("RANCHER_INSECURE"), "false")))
	if err != nil {
		problems.Addf("RANCHER_INSECURE", "must be true or false")
	}
	if err := problems.Err(system, op); err != nil {
		return Config{}, err
	}
	tls := rackwright.TLS{CACert: input.PEM(os.Getenv("RANCHER_CA_CERTS")), InsecureSkipVerify: insecure}
	return Config{URL: address, Token: rackwright.NewSecret(token), TLS: tls}, nil
}

func readCLIConfig(dir string) (Config, error) {
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return Config{}, fs.ErrNotExist
		}
		dir = filepath.Join(home, ".rancher")
	}
	file, err := os.Open(filepath.Join(dir, "cli2.json"))
	if err != nil {
		return Config{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxCLIConfigBytes+1))
	if err != nil {
		return Config{}, err
	}
	config, err := parseCLIConfig(data)
	if err != nil {
		return Config{}, fmt.Errorf(`%s %w; run "rancher login" again`, file.Name(), err)
	}
	return config, nil
}

func parseCLIConfig(data []byte) (Config, error) {
	if len(data) > maxCLIConfigBytes {
		return Config{}, fmt.Errorf("is larger than %d MiB", maxCLIConfigBytes>>20)
	}
	var file struct {
		CurrentServer string
		Servers       map[string]struct{ URL, TokenKey, AccessKey, SecretKey, CACert string }
	}
	if json.Unmarshal(input.Text(data), &file) != nil {
		return Config{}, errors.New("is not the JSON that the Rancher CLI writes")
	}
	server := file.Servers[input.Value(file.CurrentServer)]
	address, token := input.Value(server.URL), input.Value(server.TokenKey)
	if token == "" && server.AccessKey != "" && server.SecretKey != "" {
		token = input.Value(server.AccessKey) + ":" + input.Value(server.SecretKey)
	}
	if address == "" || token == "" {
		return Config{}, errors.New("has no current server with an address and a token")
	}
	return Config{URL: address, Token: rackwright.NewSecret(token), TLS: rackwright.TLS{CACert: input.PEM(server.CACert)}}, nil
}
