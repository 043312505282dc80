package maas_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/maas"
)

func TestNewGivesTheFix(t *testing.T) {
	const good = "http://host:5240/MAAS"
	for _, c := range []struct{ url, key, want string }{
		{"http//host:5240/MAAS", testKey, `did you mean "http://host:5240/MAAS"?`},
		{"host:5240", testKey, `did you mean "http://host:5240/MAAS"?`},
		{"/http//host", testKey, `did you mean "http://host/MAAS"?`},
		{"htp://host", testKey, `did you mean "http://host/MAAS"?`},
		{"", testKey, "URL: the address is empty; set it to one like"},
		{testKey, good, "APIKey: holds an address"},
		{good, "tokenkey:tokensecret", "needs 3 parts, consumer_key:token_key:token_secret, and has 2"},
		{good, "", "APIKey: is empty"},
		{good, "consumerkey::tokensecret", "has an empty part"},
		{good, testKey + "\n" + testKey, "a line break"},
	} {
		_, err := maas.New(maas.Config{URL: c.url, APIKey: rackwright.NewSecret(c.key)})
		wantError(t, err, rackwright.ErrInvalid, c.want)
		if strings.Contains(err.Error(), "tokensecret") {
			t.Errorf("the error holds the key: %v", err)
		}
	}
	_, err := maas.New(maas.Config{PollInterval: -1, TLS: rackwright.TLS{CACert: "junk"}})
	wantError(t, err, rackwright.ErrInvalid, "URL:", "APIKey:", "PollInterval:", "TLS")
}

func TestNewAcceptsUnambiguousForms(t *testing.T) {
	for given, want := range map[string]string{
		"\t\"HTTP://Host:5240/MAAS/\"\r\n":              "http://host:5240/MAAS",
		"http://host:5240":                              "http://host:5240/MAAS",
		"http://host:5240/maas/":                        "http://host:5240/MAAS",
		"http://host:5240/MAAS/api/2.0/":                "http://host:5240/MAAS",
		"http://host:5240/api/2.0":                      "http://host:5240/MAAS",
		"http://host:5240/MAAS/r/machine/abc?tab=a#top": "http://host:5240/MAAS",
		"http://host:5240/MAAS/r/domain/maas":           "http://host:5240/MAAS",
		"https://proxy/maas/MAAS/api/2.0/machines/":     "https://proxy/maas/MAAS",
		"https://proxy/metal":                           "https://proxy/metal",
		"https://[2001:db8::1]:5443/MAAS":               "https://[2001:db8::1]:5443/MAAS",
	} {
		client, err := maas.New(maas.Config{URL: given, APIKey: rackwright.NewSecret("\ufeff'" + testKey + "'\r\n")})
		wantError(t, err, nil)
		equal(t, client.URL(), want)
		wantError(t, client.Close(), nil)
	}
}

func TestConfigFromEnv(t *testing.T) {
	for _, name := range []string{"MAAS_API_URL", "MAAS_API_KEY", "MAAS_API_CACERT"} {
		t.Setenv(name, "")
	}
	wantError(t, errOf(maas.ConfigFromEnv()), rackwright.ErrInvalid, "MAAS_API_URL", "MAAS_API_KEY")

	_, ca := fake.NewCertificate("host")
	path := filepath.Join(t.TempDir(), "ca.pem")
	t.Setenv("MAAS_API_URL", "https://host/MAAS\r")
	t.Setenv("MAAS_API_KEY", `"`+testKey+`"`)
	t.Setenv("MAAS_API_CACERT", path)
	wantError(t, errOf(maas.ConfigFromEnv()), rackwright.ErrInvalid, "MAAS_API_CACERT", "ca.pem")

	must(0, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(ca, "\n", "\r\n")), 0o600))
	for _, setting := range []string{path, strings.ReplaceAll(ca, "\n", `\n`)} {
		t.Setenv("MAAS_API_CACERT", setting)
		config := must(maas.ConfigFromEnv())
		equal(t, config.APIKey.Reveal(), testKey)
		equal(t, strings.Contains(config.TLS.CACert, "BEGIN CERTIFICATE"), true)
		equal(t, must(maas.New(config)).URL(), "https://host/MAAS")
	}
}

func TestNothingPrintsASecret(t *testing.T) {
	secret := rackwright.NewSecret("tokensecret")
	config := maas.Config{URL: "http://host", APIKey: rackwright.NewSecret(testKey)}
	client := must(maas.New(config))
	var out bytes.Buffer
	for _, value := range []any{
		config, client, *client, client.Machines, maas.DeployOptions{UserData: secret}, maas.PowerOnOptions{UserData: secret},
		maas.MachineSpec{Power: maas.IPMIPower{Password: secret, BMCKey: secret}}, maas.Request{SecretParams: map[string]rackwright.Secret{"a": secret}},
	} {
		fmt.Fprintf(&out, "%v %+v %#v", value, value, value)
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
		_ = json.NewEncoder(&out).Encode(value)
	}
	if strings.Contains(out.String(), "tokensecret") {
		t.Errorf("printed: %s", &out)
	}
}

func FuzzNew(f *testing.F) {
	f.Add("http://host:5240/MAAS/r/machines", testKey)
	f.Add("/http//host/maas/api/2.0", "a:b")
	f.Fuzz(func(t *testing.T, url, key string) {
		client, err := maas.New(maas.Config{URL: url, APIKey: rackwright.NewSecret(key)})
		if err != nil {
			wantError(t, err, rackwright.ErrInvalid)
		} else if !strings.HasPrefix(client.URL(), "http") || strings.HasSuffix(client.URL(), "/") {
			t.Errorf("%q became %q", url, client.URL())
		}
	})
}
