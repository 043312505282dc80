package juju_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/juju"
)

var storedPassword = rackwright.NewSecret("0012345678901234e5") // YAML would take it for a number

func fixture(name string) string { return string(must(os.ReadFile(filepath.Join("testdata", name)))) }

func withAddress(address string) juju.Config {
	return juju.Config{Addresses: []string{address}, Username: "admin", Password: storedPassword}
}

var goodAddresses = map[string]string{
	"192.0.2.1:17070": "wss://192.0.2.1:17070", "Juju.Example.com": "wss://juju.example.com:17070",
	` "https://192.0.2.1:17070/" `: "wss://192.0.2.1:17070", "HTTPS://jaas.example.com": "wss://jaas.example.com",
	"2001:db8::1": "wss://[2001:db8::1]:17070", "[2001:db8::1]:443": "wss://[2001:db8::1]:443",
	"wss://h:17070/model/1234/api": "wss://h:17070", "https://h:17070/dashboard/models?x=1": "wss://h:17070",
	"h:443/jimm/api": "wss://h:443/jimm", "a:1, b:2,": "wss://a:1", `"a:1,b:2"`: "wss://a:1", `"a:1", "b:2"`: "wss://a:1",
}

func TestAddresses(t *testing.T) {
	for address, want := range goodAddresses {
		equal(t, must(juju.New(withAddress(address))).URL(), want)
	}
	for address, hint := range map[string]string{
		"": "at least one", "http://h:17070": `did you mean "https://h:17070"`, "https//h:17070": `did you mean "https://h:17070"`,
		"https:/h": `did you mean "https://h"`, "h:99999": "port", "a:1 b:2": "space", "admin:hunter2@h": "user name or password",
	} {
		fails(t, withAddress(address).Validate(), rackwright.ErrInvalid, hint)
	}
}

func TestValidateReportsEverything(t *testing.T) {
	fails(t, juju.Config{
		Username: "admin", TLS: rackwright.TLS{CACert: "/tmp/ca.pem"}, KeepAlive: -1,
		Transport: rackwright.Transport{HTTPClient: &http.Client{}, MaxReplyBytes: -1},
	}.Validate(), rackwright.ErrInvalid, "Addresses", "macaroon", "TLS.CACert", "KeepAlive", "HTTPClient", "negative")
	both := withAddress("h")
	both.ClientID = "id"
	fails(t, both.Validate(), rackwright.ErrInvalid, "only one of")
}

func TestFilesAndShowControllerAgree(t *testing.T) {
	want := must(juju.ConfigFromFiles("testdata/cli", ""))
	ok(want.Validate())
	equal(t, []any{want.ControllerName, want.Addresses, want.Username, want.Password, want.Model}, []any{"k8s", []string{"192.0.2.10:17070"}, "admin", storedPassword, "admin/web"})
	equal(t, *want.Proxy, juju.KubernetesProxy{
		URL: "https://192.0.2.1:16443", CACert: want.TLS.CACert, Token: rackwright.NewSecret("made-up-proxy-token"),
		Namespace: "controller-k8s", Service: "controller-service", Port: 17070,
	})
	want.Proxy = nil
	for _, output := range []string{fixture("show-controller.yaml"), fixture("show-controller.json")} {
		utf16 := []byte{0xff, 0xfe}
		for _, b := range []byte(output) {
			utf16 = append(utf16, b, 0)
		}
		for _, variant := range []string{output, "\ufeff" + strings.ReplaceAll(output, "\n", "\r\n"), string(utf16), strings.ReplaceAll(output, `\n`, `\\n`)} {
			equal(t, must(juju.ParseShowController([]byte(variant), "")), want)
		}
	}
	jaas := must(juju.ConfigFromFiles("testdata/cli", "jaas"))
	ok(jaas.Validate())
	equal(t, []string{jaas.SessionToken.Reveal(), jaas.PublicHostname}, []string{"made-up-session-token", "jaas.example.com"})
}

func TestBadFiles(t *testing.T) {
	fails(t, errOf(juju.ConfigFromFiles("testdata/cli", "metl")), rackwright.ErrInvalid, `did you mean "metal"`)
	dir := t.TempDir()
	fails(t, errOf(juju.ConfigFromFiles(dir, "")), rackwright.ErrInvalid, "no controller is listed in "+dir)
	equal(t, len(must(os.ReadDir(dir))), 0)
	ok(os.WriteFile(filepath.Join(dir, "accounts.yaml"), []byte("controllers:\n  k8s: hunter2\n"), 0o600))
	err := errOf(juju.ConfigFromFiles(dir, ""))
	if fails(t, err, rackwright.ErrInvalid, "accounts.yaml: line 2"); strings.Contains(err.Error(), "hunter2") {
		t.Error(err)
	}
	for output, hint := range map[string]string{
		"": "found no controller", "ERROR no controller": "show-controller --show-password",
		"a: {}\nb: {}": "name one of the controllers: a, b", "a: {}": "no api-endpoints",
	} {
		fails(t, errOf(juju.ParseShowController([]byte(output), "")), rackwright.ErrInvalid, hint)
	}
}

func fromEnv(t *testing.T, controller string, pairs ...string) (juju.Config, error) {
	for _, name := range strings.Fields("CONTROLLER_ADDRESSES USERNAME PASSWORD CA_CERT CLIENT_ID CLIENT_SECRET CONNECTION_TIMEOUT CONTROLLER MODEL") {
		t.Setenv("JUJU_"+name, "")
	}
	t.Setenv("JUJU_DATA", "testdata/cli")
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv("JUJU_"+name, value)
	}
	if controller == "" {
		return juju.ConfigFromEnv()
	}
	return juju.ConfigFromEnvFor(controller)
}

func TestEnvironment(t *testing.T) {
	stored := must(juju.ConfigFromFiles("testdata/cli", ""))
	equal(t, must(fromEnv(t, "")), stored)
	escapedCA := `"` + strings.ReplaceAll(stored.TLS.CACert, "\n", `\n`) + `"`
	provider := []string{"CONTROLLER_ADDRESSES=a:1, https://b:2", "USERNAME= bob ", "PASSWORD= 'x' \n", "CA_CERT=" + escapedCA, "CONNECTION_TIMEOUT=90", "MODEL=c:web"}
	equal(t, must(fromEnv(t, "", provider...)), juju.Config{
		Addresses: []string{"wss://a:1", "wss://b:2"}, Username: "bob", Password: rackwright.NewSecret(" 'x' "),
		TLS: stored.TLS, ConnectTimeout: 90 * time.Second, Model: "web",
	})
	equal(t, must(fromEnv(t, "k8s", provider...)), stored)
	withoutCLI := must(fromEnv(t, "k8s", append(provider, "DATA="+t.TempDir())...))
	equal(t, []string{withoutCLI.ControllerName, withoutCLI.Username}, []string{"k8s", "bob"})

	metal := must(fromEnv(t, "", "MODEL=metal:db", "PASSWORD=x"))
	equal(t, []string{metal.ControllerName, metal.Model, metal.Password.Reveal()}, []string{"metal", "db", "x"})
	equal(t, must(fromEnv(t, "k8s", "MODEL=metal:db")).Model, "admin/web")
	ok(must(fromEnv(t, "", "CONTROLLER=jaas", "CLIENT_ID=id", "CLIENT_SECRET=secret")).Validate())

	for _, c := range []struct{ env, hints []string }{
		{[]string{"DATA=" + t.TempDir()}, []string{"JUJU_CONTROLLER_ADDRESSES, JUJU_USERNAME, JUJU_PASSWORD and JUJU_CA_CERT", "controllers.yaml"}},
		// The stored password goes neither to another address nor to another user.
		{[]string{"CONTROLLER_ADDRESSES=http://a"}, []string{"JUJU_USERNAME: is not set", "JUJU_PASSWORD: is not set", "did you mean"}},
		{[]string{"USERNAME=bob"}, []string{"JUJU_PASSWORD"}},
		{[]string{"CONTROLLER=metal"}, []string{"macaroon"}},
		{[]string{"CONTROLLER=metal", "MODEL=k8s:web"}, []string{"unset one"}},
		{[]string{"CLIENT_ID=id", "CA_CERT=ca.pem", "CONNECTION_TIMEOUT=soon"}, []string{"JUJU_CLIENT_SECRET", "not a file name", "soon"}},
	} {
		fails(t, errOf(fromEnv(t, "", c.env...)), rackwright.ErrInvalid, c.hints...)
	}
}

func TestParseConstraints(t *testing.T) {
	equal(t, must(juju.ParseConstraints(` "CPU-cores=4  mem=1.5gb root-disk=1T tags=a,^b zones=" `)),
		juju.Constraints{Cores: 4, MemoryMiB: 1536, RootDiskMiB: 1 << 20, Tags: []string{"a", "^b"}})
	fails(t, errOf(juju.ParseConstraints("core=2 mem=4,cores=2 mem=1 root-disk 8G arch=x64 tags=a,")), rackwright.ErrInvalid,
		`did you mean "cores"`, "not a size", "twice", `"root-disk" is not like`, "amd64", "not one tag")
}

func FuzzParseConstraints(f *testing.F) {
	f.Add("cores=4 mem=8G tags=ssd,^old allocate-public-ip=true")
	f.Add("root-disk=999999999999999P image-id='a'")
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, err := juju.ParseConstraints(text); err == nil && strings.TrimRight(parsed.String(), "\ufeff\u200b") == parsed.String() {
			equal(t, must(juju.ParseConstraints(parsed.String())), parsed)
		}
	})
}

func FuzzAddress(f *testing.F) {
	for address := range goodAddresses {
		f.Add(address)
	}
	f.Fuzz(func(t *testing.T, address string) {
		if client, err := juju.New(withAddress(address)); err != nil {
			fails(t, err, rackwright.ErrInvalid)
		} else if url := client.URL(); !strings.HasPrefix(url, "wss://") || strings.ContainsAny(url, "?#@ ") {
			t.Errorf("%q gave %q", address, url)
		}
	})
}

func FuzzParseShowController(f *testing.F) {
	f.Add([]byte(fixture("show-controller.yaml")))
	f.Add([]byte(fixture("show-controller.json")))
	f.Add([]byte("a: &a [*a]"))
	f.Fuzz(func(t *testing.T, output []byte) {
		if config, err := juju.ParseShowController(output, ""); err != nil {
			fails(t, err, rackwright.ErrInvalid)
		} else if len(config.Addresses) == 0 && config.Proxy == nil {
			t.Error("accepted a controller that cannot be reached")
		}
	})
}
