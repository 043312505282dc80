package cloudinit_test

import (
	"io/fs"
	"math"
	"net/netip"
	"strings"
	"testing"

	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/internal/fake"
)

const (
	sshKey     = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGV4YW1wbGUgb25seSwgbm90IGEgcmVhbCBrZXkh ops@example"
	privateKey = "-----BEGIN PRIVATE KEY-----\nhunter2A\n-----END PRIVATE KEY-----\n"
)

func TestConfigReportsEveryProblemAtOnce(t *testing.T) {
	_, ca := fake.NewCertificate("host")
	config := cloudinit.Config{
		Hostname:          "web 1",
		Users:             []cloudinit.User{{PasswordHash: secret(password), Groups: []string{"a,b"}, Sudo: "a\nb"}},
		SSHAuthorizedKeys: []string{privateKey, sshKey + "\n" + sshKey, "~/.ssh/id.pub"},
		Packages:          []string{"curl jq"},
		Files:             []cloudinit.File{{Path: "etc/a", Mode: 644}, {Path: "/etc/", Mode: fs.ModeDir, Owner: "a:b:c"}},
		RunCommands:       []cloudinit.Command{{}, cloudinit.Exec("echo", "hunter2\x00")},
		CACerts:           []string{"/etc/ca.pem", ca + privateKey},
	}
	for _, want := range []string{
		"Hostname: must be", "Users[0].Name", "Users[0].PasswordHash", "Users[0].Groups[0]", "Users[0].Sudo",
		"SSHAuthorizedKeys[0]", "SSHAuthorizedKeys[1]", "SSHAuthorizedKeys[2]", "Packages[0]",
		"Files[0].Path", "did you mean 0o644?", "Files[1].Path", "Files[1].Mode", "Files[1].Owner",
		"RunCommands[0]: is empty", "RunCommands[1]: must be UTF-8", "CACerts[0]", "CACerts[1]",
	} {
		refused(t, config.Validate(), want)
		refused(t, cloudinit.New(config).Validate(), want)
	}
	refused(t, cloudinit.Config{OmitDefaultUser: true}.Validate(), "no account")
}

func TestConfigEncoding(t *testing.T) {
	ops := []cloudinit.User{{Name: "ops"}}
	for want, config := range map[string]cloudinit.Config{
		"users:\n  - default\n  - name: ops\n": {Users: ops},
		"users:\n  - name: ops\n":              {Users: ops, OmitDefaultUser: true},
		`permissions: "4755"`:                  {Files: []cloudinit.File{{Path: "/a", Mode: fs.ModeSetuid | 0o755}}},
		`permissions: "0400"`:                  {Files: []cloudinit.File{{Path: "/a", Mode: 0o400}}},
		`permissions: "0620"`:                  {Files: []cloudinit.File{{Path: "/a", Mode: 0o620}}},
		"owner: ops\n    defer: true":          {Users: ops, Files: []cloudinit.File{{Path: "/a", Owner: "ops"}}},
		`- "restrict ` + sshKey + `"`:          {SSHAuthorizedKeys: []string{"\ufeff'restrict " + sshKey + "'\n"}},
	} {
		if got := render(t, config); !strings.Contains(got, want) {
			t.Errorf("got:\n%swant it to hold:\n%s", got, want)
		}
	}
}

func TestSetting(t *testing.T) {
	token, seven := secret("on"), uint8(7)
	got := render(t, cloudinit.Setting("x", map[string]any{
		"z": []any{false, 0, 1e21, float32(0.1), &seven, (*int)(nil), nil},
		"a": []any{token, &token, netip.MustParseAddr("::1"), []byte("hi"), map[string]int{}},
	}))
	equal(t, got, `#cloud-config
x:
  a:
    - "on"
    - "on"
    - "::1"
    - !!binary "aGk="
    - {}
  z:
    - false
    - 0
    - 1000000000000000000000
    - 0.1
    - 7
    - null
    - null
`)
}

func TestSettingRefusals(t *testing.T) {
	cycle := map[string]any{}
	cycle["a"] = cycle
	for want, value := range map[string]any{
		"holds itself":                cycle,
		"cannot be a value":           struct{ A string }{password},
		"map[int]string cannot":       map[int]string{1: password},
		"finite":                      math.NaN(),
		"not valid UTF-8":             []string{password + "\xff"},
		"pass the result of Render":   cloudinit.YAML("a: 1"),
		"part 1 (key): the text is n": map[string]int{"\xff": 1},
	} {
		refused(t, cloudinit.Setting("key", value).Validate(), want)
	}
	refused(t, cloudinit.Setting("", 1).Validate(), "no key")
}
