package incus_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/incus/incustest"
)

// isolate points every place that is searched at an empty directory of the test's.
func isolate(t *testing.T) {
	for _, name := range []string{"INCUS_CONF", "INCUS_GLOBAL_CONF", "INCUS_DIR"} {
		t.Setenv(name, t.TempDir())
	}
	for _, name := range []string{"INCUS_SOCKET", "INCUS_REMOTE", "INCUS_PROJECT"} {
		t.Setenv(name, "")
	}
}

func save(t *testing.T, dirVariable, name, text string) string {
	path := filepath.Join(os.Getenv(dirVariable), name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestConfigFromEnvFindsTheSocket(t *testing.T) {
	isolate(t)
	wantKind(t, errorOf(incus.ConfigFromEnv()), rackwright.ErrInvalid, "INCUS_SOCKET", "INCUS_REMOTE")
	socket := save(t, "INCUS_DIR", "unix.socket", "")
	equal(t, must(incus.ConfigFromEnv()).URL, "unix://"+socket)

	save(t, "INCUS_CONF", "config.yml", "default-remote: prod\nremotes:\n  prod: {addr: 'https://prod.test'}\n")
	t.Setenv("INCUS_SOCKET", ` "`+socket+`.other" `)
	t.Setenv("INCUS_PROJECT", "team\n")
	config := must(incus.ConfigFromEnv())
	equal(t, []string{config.URL, config.Project}, []string{"unix://" + socket + ".other", "team"})
}

func TestConfigFromEnvReadsRemotes(t *testing.T) {
	isolate(t)
	good := newFake(t, incustest.Config{}).ClientConfig()
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	save(t, "INCUS_CONF", "config.yml", windows(`default-remote: prod
remotes:
  prod: {addr: " `+good.URL+`/, https://second.test", protocol: Incus, project: default}
  images: {addr: "https://images.test", protocol: simplestreams}
  sso: {addr: "https://sso.test", auth_type: oidc}
  typo: {addr: "https//typo.test"}
`))
	wantKind(t, errorOf(incus.ConfigFromEnv()), rackwright.ErrInvalid, "client.crt", "client.key")
	save(t, "INCUS_CONF", "client.crt", windows(good.ClientCert))
	save(t, "INCUS_CONF", "client.key", windows(good.ClientKey.Reveal()))
	save(t, "INCUS_CONF", "servercerts/prod.crt", windows(good.ServerCert))
	must(connect(t, must(incus.ConfigFromEnv())).Server(t.Context()))

	var own incus.Config
	check(t, own.GenerateClientCert("own"))
	save(t, "INCUS_GLOBAL_CONF", "config.yml", "remotes:\n  site: {addr: 'https://site.test', project: ops}\n")
	save(t, "INCUS_GLOBAL_CONF", "clientcerts/site.crt", own.ClientCert)
	save(t, "INCUS_GLOBAL_CONF", "clientcerts/site.key", own.ClientKey.Reveal())
	t.Setenv("INCUS_REMOTE", "site:")
	site := must(incus.ConfigFromEnv())
	equal(t, []string{site.URL, site.Project, site.ClientCert}, []string{"https://site.test", "ops", own.ClientCert})

	for name, advice := range map[string]string{"images": "image server", "sso": "OIDC", "prd": `did you mean "prod"`, "typo": `"https://typo.test"`} {
		wantKind(t, errorOf(incus.ConfigFromRemote(name)), rackwright.ErrInvalid, advice)
	}
	save(t, "INCUS_CONF", "config.yml", "remotes: [")
	wantKind(t, errorOf(incus.ConfigFromEnv()), rackwright.ErrInvalid, "config.yml")
}
