package rancher_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
)

const cliConfig = `{"Servers":{"old":{"url":"https://old"},"prod":{"accessKey":"token-a","secretKey":"b","url":"https://prod"}},"CurrentServer":"prod"}`

func configFrom(t *testing.T, file string, variables ...string) (rancher.Config, error) {
	for _, name := range []string{"URL", "TOKEN_KEY", "ACCESS_KEY", "SECRET_KEY", "CA_CERTS", "INSECURE"} {
		t.Setenv("RANCHER_"+name, "")
	}
	dir := t.TempDir()
	t.Setenv("RANCHER_CONFIG_DIR", dir)
	if file != "" {
		wantNoError(t, os.WriteFile(filepath.Join(dir, "cli2.json"), []byte(file), 0o600))
	}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("RANCHER_"+name, value)
	}
	return rancher.ConfigFromEnv()
}

func TestConfigFromEnv(t *testing.T) {
	want := rancher.Config{URL: "https://prod", Token: secret("token-a:b")}
	wantEqual(t, need(configFrom(t, "", `URL="https://prod"`, "TOKEN_KEY=token-a:b\n")), want)
	wantEqual(t, need(configFrom(t, "", "URL=https://prod", "ACCESS_KEY=token-a", "SECRET_KEY=b")), want)
	wantEqual(t, need(configFrom(t, cliConfig)), want)
	wantEqual(t, need(configFrom(t, "\ufeff"+cliConfig+"\r\n")), want)
	want.TLS = rackwright.TLS{CACert: "A\nB\n", InsecureSkipVerify: true}
	wantEqual(t, need(configFrom(t, "", "URL=https://prod", "TOKEN_KEY=token-a:b", `CA_CERTS=A\nB`, "INSECURE=TRUE")), want)
}

func TestConfigFromEnvNamesWhatIsWrong(t *testing.T) {
	wantFailure(t, errorOf(configFrom(t, "")), rackwright.ErrInvalid, "RANCHER_URL", "RANCHER_TOKEN_KEY")
	wantFailure(t, errorOf(configFrom(t, "", "ACCESS_KEY=a", "INSECURE=maybe")), rackwright.ErrInvalid, "RANCHER_SECRET_KEY", "RANCHER_INSECURE")
	wantFailure(t, errorOf(configFrom(t, cliConfig, "URL=https://other")), rackwright.ErrInvalid, "RANCHER_TOKEN_KEY")
	wantFailure(t, errorOf(configFrom(t, "{")), rackwright.ErrInvalid, "cli2.json is not the JSON")
	wantFailure(t, errorOf(configFrom(t, "{}")), rackwright.ErrInvalid, "no current server")
	wantFailure(t, errorOf(configFrom(t, strings.Repeat(" ", 9<<20))), rackwright.ErrInvalid, "larger than 8 MiB")
}
