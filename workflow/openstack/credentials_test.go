package openstack

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rackwright/rackwright"
)

var secret = rackwright.NewSecret

// isolate gives a test an environment with only the given OS_* variables, and no clouds.yaml.
func isolate(t *testing.T, variables ...string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "OS_") || name == "XDG_CONFIG_HOME" {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
	for _, entry := range variables {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

func writeFile(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func sample(t testing.TB, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func wantConfig(t *testing.T, want Config) func(Config, error) {
	return func(got Config, err error) {
		t.Helper()
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%v (-want +got):\n%s", err, diff)
		}
	}
}

func wantInvalid(t *testing.T, err error, parts ...string) {
	t.Helper()
	if !errors.Is(err, rackwright.ErrInvalid) || detailOf(err) == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want invalid input with %q and no secret", err, parts)
		return
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q: %v", part, err)
		}
	}
}

func savedForms(text string) []string {
	utf16 := []byte{0xff, 0xfe}
	for _, c := range []byte(text) {
		utf16 = append(utf16, c, 0)
	}
	return []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", " \n"),
		strings.ReplaceAll(text, "\n", "\r"), strings.TrimSpace(text), string(utf16)}
}

func TestHorizonsRCFiles(t *testing.T) {
	isolate(t, "OS_PASSWORD= pass word ", "OS_USERNAME=stale", "OS_REGION_NAME=stale", "OS_PASSWORD_INPUT=stale")
	for name, want := range map[string]Config{
		"password-openrc.sh": {
			URL: "https://keystone.example.com:5000", Username: "ops'team", Password: secret(" pass word "), UserDomainName: "Default",
			ProjectID: "0f6b3c1d9a7e4b52a1c8d2e3f4a5b6c7", ProjectName: "R&D $lab", ProjectDomainID: "default", Interface: "public",
		},
		"application-openrc.sh": {
			URL: "https://keystone.example.com:5000/v3", Region: "RegionOne", Interface: "public",
			ApplicationCredentialID: "21dced0fd20347869b93710d2b98aae0", ApplicationCredentialSecret: secret("made-up_secret"),
		},
	} {
		for _, text := range savedForms(sample(t, name)) {
			wantConfig(t, want)(ConfigFromRCFile(writeFile(t, t.TempDir(), "rc", text)))
		}
	}
	isolate(t)
	config, err := ConfigFromRCFile("testdata/password-openrc.sh")
	if err == nil {
		_, err = New(config)
	}
	wantInvalid(t, err, "set OS_PASSWORD")
}

func TestRCStatements(t *testing.T) {
	for text, want := range map[string]string{
		`export OS_PASSWORD='a $b "c" \d #e;'`:                              `a $b "c" \d #e;`,
		`OS_PASSWORD="a\$b\\c\"d\!e" # note`:                                `a$b\c"d\!e`,
		`export OS_USERNAME=u OS_PASSWORD=a\ b#c; export OS_PASSWORD`:       "a b#c",
		"X=one\ndeclare -x OS_PASSWORD=\"${X}-$HOME-${NONE:-d}$\"":          "one-/home/u-d$",
		"export OS_PASSWORD=\\\n'two\nlines'":                               "two\nlines",
		"export OS_PASSWORD=x\nunset OS_PASSWORD":                           "",
		`export OS_PASSWORD="$(pass show "my cloud")"`:                      "",
		"P=`cat file`\nexport OS_PASSWORD=$P":                               "",
		"for k in $(set | awk '/^OS_/'); do unset $k; done\nOS_PASSWORD=p":  "p",
		"if [ -z \"${P:-}\" ]; then\n export PS1=x\nfi\nOS_PASSWORD=after":  "after",
		"if [ -z \"$OS_PASSWORD\" ]; then\n read -s P\n OS_PASSWORD=$P\nfi": "",
	} {
		values, err := parseRC([]byte("OS_AUTH_URL=u\n"+text), func(name string) string { return map[string]string{"HOME": "/home/u"}[name] })
		if err != nil || values["password"] != want {
			t.Errorf("%s: got %q, %v; want %q", text, values["password"], err, want)
		}
	}
}

func TestRCFileIsRefusedWithTheCause(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	witness := filepath.Join(dir, "ran")
	for text, want := range map[string]string{
		"\nexport OS_AUTH_URL=$(touch " + witness + ")": "line 2: OS_AUTH_URL depends on a command",
		"if true; then OS_REGION_NAME=a; fi":            "OS_REGION_NAME depends on a command or a condition",
		"f() {\nOS_REGION_NAME=a\n}":                    "line 2: OS_REGION_NAME depends",
		"source ./other":                                "loads another script",
		`export OS_PASSWORD="hunter2`:                   "line 1: a quote or bracket is never closed",
		"export OS_PASSWORD = hunter2":                  "a space splits",
		"OS_PASSWORD= hunter2":                          "a space splits",
		"export OS_PASSWORD=“hunter2”":                  "typographic quote",
		sample(t, "clouds.yaml"):                        "not an RC file",
		"A=1234\n" + strings.Repeat("A=$A$A\n", 60):     "expand to more",
		strings.Repeat("#", maxRCBytes+1):               "larger than",
		"OS_AUTH_URL=u OS_AUTH_TYPE=v3oidcpassword":     "FromGophercloud",
		"OS_AUTH_URL=u OS_CACERT=none.pem":              filepath.Join(dir, "none.pem"),
		"OS_AUTH_URL=u OS_IDENTITY_API_VERSION=2.0":     "identity API 3",
	} {
		_, err := ConfigFromRCFile(writeFile(t, dir, "rc", text))
		wantInvalid(t, err, want)
	}
	if _, err := ConfigFromRCFile(witness); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the file was run, or its absence is hidden: %v", err)
	}
}

func FuzzParseRC(f *testing.F) {
	for _, seed := range []string{sample(f, "password-openrc.sh"), sample(f, "application-openrc.sh"), "a=$(b ${c", "'\\", "{ { } }; then"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parseRC([]byte(text+"\nOS_PASSWORD=hunter2"), strings.ToLower); err != nil && !strings.Contains(text, "hunter2") && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error quotes the file: %v", err)
		}
		if strings.ContainsRune(text, '\r') {
			return
		}
		quoted := "OS_AUTH_URL=u\nOS_PASSWORD='" + strings.ReplaceAll(text, "'", `'\''`) + "'"
		if values, err := parseRC([]byte(quoted), strings.ToLower); err != nil || values["password"] != text {
			t.Errorf("%q came back as %q, %v", text, values["password"], err)
		}
	})
}

func TestCloudsFile(t *testing.T) {
	want := Config{
		URL: "https://keystone.example.com:5000", Username: "ops", Password: secret("from env"), UserDomainName: "Default",
		ProjectID: "0f6b3c1d9a7e4b52a1c8d2e3f4a5b6c7", ProjectName: "platform", Region: "north", Interface: "public",
	}
	isolate(t, "OS_PASSWORD=from env")
	dir := filepath.Join(os.Getenv("HOME"), ".config", "openstack")
	for _, text := range savedForms(sample(t, "clouds.yaml")) {
		writeFile(t, dir, "clouds.yaml", text)
		wantConfig(t, want)(ConfigFromEnv())
	}
	t.Setenv("OS_REGION_NAME", "south")
	writeFile(t, dir, "secure.yml", "clouds: {openstack: {auth: {password: 0123}}}")
	want.Region, want.Interface, want.Password = "south", "internal", secret("0123")
	wantConfig(t, want)(ConfigFromCloudsFile("", "openstack"))

	path := writeFile(t, t.TempDir(), "c.yaml", `
base: &base {Region-Name: own, verify: no}
clouds:
  empty:
  two: {<<: *base, auth: {auth_url: u, token: t, project_name: p, domain_id: d}}`)
	wantConfig(t, Config{URL: "u", Token: secret("t"), ProjectName: "p", ProjectDomainID: "d", Region: "own", TLS: rackwright.TLS{InsecureSkipVerify: true}})(
		ConfigFromCloudsFile(path, "two"))
	for name, message := range map[string]string{"": `set OS_CLOUD to one of ["empty" "two"]`, "too": `did you mean "two"`, "empty": "no auth_url"} {
		_, err := ConfigFromCloudsFile(path, name)
		wantInvalid(t, err, message)
	}
	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, text := range []string{bomb, "", "clouds: {a: {auth: hunter2}}", "clouds: {a: {auth: {password: *hunter2}}}", sample(t, "password-openrc.sh")} {
		_, err := ConfigFromCloudsFile(writeFile(t, t.TempDir(), "bad.yaml", text), "")
		wantInvalid(t, err, "bad.yaml")
	}
}

func TestConfigFromEnv(t *testing.T) {
	if findFile("clouds", "/etc/openstack") == "" {
		isolate(t)
		_, err := ConfigFromEnv()
		wantInvalid(t, err, "OS_AUTH_URL", "OS_USERNAME", "OS_PASSWORD", "OS_PROJECT_NAME", "OS_CLOUD", "Horizon")
	}
	password := []string{"OS_AUTH_URL= 'u'\r", "OS_USERNAME=ops", "OS_PASSWORD=hunter2\r", "OS_TENANT_NAME=p", "OS_USER_DOMAIN_NAME=corp", "OS_ENDPOINT_TYPE=internalURL"}
	isolate(t, password...)
	wantConfig(t, Config{URL: "u", Username: "ops", Password: secret("hunter2"), ProjectName: "p", UserDomainName: "corp", Interface: "internalURL"})(ConfigFromEnv())

	// Sourcing an application credential's file leaves the earlier file's variables set.
	isolate(t, append(password, "OS_AUTH_TYPE=v3applicationcredential", "OS_APPLICATION_CREDENTIAL_ID=id")...)
	_, err := ConfigFromEnv()
	wantInvalid(t, err, "OS_APPLICATION_CREDENTIAL_SECRET")
	t.Setenv("OS_APPLICATION_CREDENTIAL_SECRET", "s")
	wantConfig(t, Config{URL: "u", ApplicationCredentialID: "id", ApplicationCredentialSecret: secret("s"), Interface: "internalURL"})(ConfigFromEnv())

	const certificate, key = "-----BEGIN CERTIFICATE-----\nAA\n-----END CERTIFICATE-----\n", "-----BEGIN EC PRIVATE KEY-----\nBB\n-----END EC PRIVATE KEY-----\n"
	t.Setenv("OS_CACERT", strings.ReplaceAll(certificate, "\n", `\n`))
	t.Setenv("OS_CERT", writeFile(t, t.TempDir(), "both.pem", key+certificate))
	if config, err := ConfigFromEnv(); err != nil || config.TLS.CACert != certificate || config.ClientCert != certificate || config.ClientKey != secret(key) {
		t.Errorf("got %+v, %v", config, err)
	}
}

func TestNewReportsEveryProblem(t *testing.T) {
	_, err := New(Config{
		URL: "http//keystone:5000/v3", Password: secret("hunter2"), Token: secret("hunter2"), Interface: "private", PollInterval: -1,
		ClientCert: "cert.pem", TLS: rackwright.TLS{CACert: "ca.pem"},
	})
	wantInvalid(t, err, `did you mean "http://keystone:5000/v3"`, "only one of", "Interface", "PollInterval", "ClientCert", "TLS.CACert")
	_, err = New(Config{URL: "https://keystone/v2.0", Token: secret("t")})
	wantInvalid(t, err, `replace "/v2.0"`)
	for _, address := range []string{"https://k/identity", ` "HTTPS://k/identity/v3/" `, "https://k/identity/v3/auth/tokens"} {
		if cloud, err := New(Config{URL: address, Token: secret("t")}); err != nil || cloud.URL() != "https://k/identity/v3" {
			t.Errorf("%s: got %v, %v", address, cloud, err)
		}
	}
}
