package maas

import (
	"io"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/endpoint"
	"github.com/rackwright/rackwright/internal/input"
)

// Config says how to reach a MAAS.
type Config struct {
	// URL is the region's address, such as "http://maas.example:5240/MAAS". The
	// API's or the web UI's path may follow, and a missing "/MAAS" is added.
	URL string
	// APIKey is "consumer_key:token_key:token_secret", as MAAS shows it. Its
	// secret part is sent with every request, so prefer an https URL.
	APIKey    rackwright.Secret
	TLS       rackwright.TLS
	Transport rackwright.Transport
	// PollInterval is the pause between the polls of a wait. The default is 5 s.
	PollInterval time.Duration
	// Logger gets one debug record per request. Nil is silent.
	Logger *slog.Logger
}

const maxCAFileBytes = 4 << 20

// ConfigFromEnv reads MAAS_API_URL and MAAS_API_KEY, and the optional
// MAAS_API_CACERT, which holds the path or the text of a PEM file.
func ConfigFromEnv() (Config, error) {
	var problems input.Problems
	config := Config{
		URL:    input.Value(os.Getenv("MAAS_API_URL")),
		APIKey: rackwright.NewSecret(input.Value(os.Getenv("MAAS_API_KEY"))),
	}
	if config.URL == "" {
		problems.Addf("MAAS_API_URL", "is not set; set it to an address like %q", urlRules.Example)
	}
	if config.APIKey.IsZero() {
		problems.Addf("MAAS_API_KEY", "is not set; %s", whereKeysAre)
	}
	var err error
	config.TLS.CACert, err = readCA(input.Value(os.Getenv("MAAS_API_CACERT")))
	problems.Add("MAAS_API_CACERT", err)
	return config, problems.Err(system, "read the environment")
}

func readCA(pathOrPEM string) (string, error) {
	if pathOrPEM == "" || strings.Contains(pathOrPEM, "-----BEGIN") {
		return pathOrPEM, nil
	}
	file, err := os.Open(pathOrPEM) //nolint:gosec // the user names the file
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxCAFileBytes+1))
	if len(text) == 0 && err == nil || len(text) > maxCAFileBytes {
		return "", invalid("", "%s is empty or larger than 4 MiB; name a PEM file", pathOrPEM)
	}
	return string(input.Text(text)), err
}

var (
	urlRules = endpoint.Rules{
		Example:  "http://maas.example:5240/MAAS",
		Schemes:  []string{"http", "https"},
		BasePath: basePath,
	}
	// The last "/MAAS" segment, so that a reverse proxy's own prefix is kept.
	maasPrefix = regexp.MustCompile(`(?i)^(.*)/maas(?:/|$)`)
)

func basePath(path string) string {
	path = endpoint.CutAt(path, "/api/2.0")
	for _, root := range []string{"/MAAS/r", "/MAAS/l"} { // a page of the web UI may itself be named "maas"
		if cut := endpoint.CutAt(path, root); cut != path {
			return cut + "/MAAS"
		}
	}
	if match := maasPrefix.FindStringSubmatch(path); match != nil {
		return match[1] + "/MAAS"
	}
	if path == "" {
		return "/MAAS"
	}
	return path
}
