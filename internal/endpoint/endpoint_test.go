package endpoint_test

import (
	"strings"
	"testing"

	"github.com/rackwright/rackwright/internal/endpoint"
)

var rules = endpoint.Rules{
	Example:  "http://maas.example:5240/MAAS",
	Schemes:  []string{"http", "https"},
	BasePath: func(path string) string { return endpoint.CutAt(path, "/api/2.0", "/r") },
}

var accepted = map[string]string{
	"http://host:5240/MAAS":                 "http://host:5240/MAAS",
	"\t \"http://host:5240/MAAS/\" \r\n":    "http://host:5240/MAAS",
	"\ufeffHTTPS://Host/MAAS":               "https://host/MAAS",
	"http://host/MAAS/api/2.0/":             "http://host/MAAS",
	"http://host/MAAS/r/machines?status=x":  "http://host/MAAS",
	"http://host/MAAS/rack#top":             "http://host/MAAS/rack",
	"http://[2001:DB8::1]:5240/MAAS":        "http://[2001:db8::1]:5240/MAAS",
	"http://[fe80::1%25Eth0]:5240":          "http://[fe80::1%25Eth0]:5240",
	"http://httpd.example/MAAS":             "http://httpd.example/MAAS",
	"“https://maas_1.example./prefix/MAAS”": "https://maas_1.example./prefix/MAAS",
}

var refused = map[string]string{
	"":                          "empty",
	"http//host:5240/MAAS":      `did you mean "http://host:5240/MAAS"?`,
	"https//host/MAAS":          `did you mean "https://host/MAAS"?`,
	"host:5240":                 `did you mean "http://host:5240"?`,
	"/http//host":               `did you mean "http://host"?`,
	"htp://host":                `did you mean "http://host"?`,
	"htps://host":               `did you mean "https://host"?`,
	"http:/host":                `did you mean "http://host"?`,
	"http:host":                 `did you mean "http://host"?`,
	"http:///host":              `did you mean "http://host"?`,
	"http://http://host":        "two schemes",
	"http://":                   "no valid host",
	"http://host:99999":         "port",
	"http://host:abc":           "port",
	"http://ho st":              "space",
	"http://2001:db8::1/MAAS":   "brackets",
	"http://me:hunter2@host":    "user name or password",
	"http://me:hunter2#x@host":  "user name or password",
	"consumer:token:hunter2":    "must start with http:// or https://",
	"htp://host/?token=hunter2": `did you mean "http://host"?`,
}

func TestAccepted(t *testing.T) {
	for raw, want := range accepted {
		if got, err := endpoint.Parse(raw, rules); err != nil || got.String() != want {
			t.Errorf("Parse(%q) = %v, %v; want %s", raw, got, err, want)
		}
	}
}

func TestRefusedWithTheFix(t *testing.T) {
	for raw, want := range refused {
		_, err := endpoint.Parse(raw, rules)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Parse(%q) = %v; want an error with %q and no secret", raw, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, cases := range []map[string]string{accepted, refused} {
		for raw := range cases {
			f.Add(raw)
		}
	}
	f.Fuzz(func(t *testing.T, raw string) {
		base, err := endpoint.Parse(raw, rules)
		if err != nil {
			return
		}
		if base.Hostname() == "" || base.User != nil || base.RawQuery != "" || strings.HasSuffix(base.Path, "/") {
			t.Errorf("Parse(%q) = %q, which is no base URL", raw, base)
		}
	})
}
