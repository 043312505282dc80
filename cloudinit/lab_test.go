package cloudinit_test

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/internal/fake"
)

func TestCloudInitReadsEveryConfigField(t *testing.T) {
	lab := startLab(t)
	_, ca := fake.NewCertificate("host")
	got := lab.read(t, render(t, cloudinit.Config{
		Hostname: "no", FQDN: "no.example", Timezone: "UTC", Locale: "nb_NO.UTF-8",
		Users: []cloudinit.User{{
			Name: "ops", FullName: "Drift på Svalbard", Groups: []string{"adm"}, Shell: "/bin/bash", System: true,
			Sudo: "ALL=(ALL) NOPASSWD:ALL", SSHAuthorizedKeys: []string{sshKey + "\r\n"}, PasswordHash: secret("$6$salt$hash"),
		}},
		SSHAuthorizedKeys: []string{sshKey}, PackageUpdate: true, PackageUpgrade: true, Packages: []string{"1.30"},
		Files: []cloudinit.File{
			{Path: "/a", Content: secret("\xff\x00"), Mode: 0o600, Owner: "ops:adm", Append: true},
			{Path: "/empty", Defer: true},
		},
		BootCommands: []cloudinit.Command{cloudinit.Shell("echo a: b")},
		RunCommands:  []cloudinit.Command{cloudinit.Exec("test", "", "=", "0644")},
		CACerts:      []string{strings.ReplaceAll(ca, "\n", `\n`)},
		NTPServers:   []string{"10.0.0.1"}, NTPPools: []string{"pool.example"},
	}))
	equal(t, got.UnknownKeys, []string{})
	equal(t, got.Config, object(t, fmt.Sprintf(`{
		"hostname": "no", "fqdn": "no.example", "timezone": "UTC", "locale": "nb_NO.UTF-8",
		"users": ["default", {"name": "ops", "gecos": "Drift på Svalbard", "groups": ["adm"], "shell": "/bin/bash",
			"sudo": "ALL=(ALL) NOPASSWD:ALL", "ssh_authorized_keys": [%[1]q], "hashed_passwd": "$6$salt$hash",
			"lock_passwd": false, "system": true}],
		"ssh_authorized_keys": [%[1]q], "package_update": true, "package_upgrade": true, "packages": ["1.30"],
		"write_files": [
			{"path": "/a", "encoding": "b64", "content": "/wA=", "permissions": "0600", "owner": "ops:adm", "append": true, "defer": true},
			{"path": "/empty", "content": "", "defer": true}],
		"bootcmd": ["echo a: b"], "runcmd": [["test", "", "=", "0644"]], "ca_certs": {"trusted": [%q]},
		"ntp": {"enabled": true, "servers": ["10.0.0.1"], "pools": ["pool.example"]}}`, sshKey, ca)))
}

func TestCloudInitRunsScriptsInTheOrderAdded(t *testing.T) {
	lab := startLab(t)
	var parts []cloudinit.Part
	var want []string
	for i, name := range []string{"zz", "10.sh", "9.sh", "runcmd", "a b", "ab", "ø", "", "../x", "same", "same", strings.Repeat("n", 300)} {
		if i == 3 {
			parts = append(parts, cloudinit.YAML("runcmd: [id]"))
			want = append(want, "runcmd")
		}
		parts = append(parts, cloudinit.Script(name, echo(strconv.Itoa(i))))
		want = append(want, echo(strconv.Itoa(i)))
	}
	equal(t, runOrder(lab.read(t, render(t, parts...))), want)
}

// runOrder returns the scripts' contents, with "runcmd" where that would run.
func runOrder(r report) []string {
	at := slices.IndexFunc(r.Scripts, func(s struct{ Path, Content string }) bool { return path.Base(s.Path) > "runcmd" })
	if at < 0 {
		at = len(r.Scripts)
	}
	return slices.Insert(r.scripts(), at, "runcmd")
}

func TestCloudInitUsesEveryPartType(t *testing.T) {
	lab := startLab(t)
	data := cloudinit.New(
		cloudinit.YAML("packages: [a]"),
		document(cloudinit.TypeJSONPatch, `[{"op": "add", "path": "/packages/-", "value": "b"}]`),
		document(cloudinit.TypeArchive, "- 'packages: [c]'\n- {content: \"#!/bin/sh\\necho archived\\n\"}"),
		document(cloudinit.TypeTemplate, "\n#!/bin/sh\necho {{ v1.local_hostname }} ø"),
		document(cloudinit.TypeScriptPerBoot, echo("boot")),
		document(cloudinit.TypeScriptPerInstance, echo("instance")),
		document(cloudinit.TypeScriptPerOnce, echo("once")),
		document("", "#CLOUD-BOOTHOOK\r\n\r\n#!/bin/sh\r\necho hook\r\n"),
		cloudinit.Script("", echo("${#a[@]} {{.Id}} --==rackwright==")),
	)
	compressed, err := data.Render(cloudinit.RenderOptions{Gzip: true})
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{render(t, data), compressed.Reveal(), render(t, parse(t, compressed.Reveal()))} {
		got := lab.read(t, text)
		equal(t, got.Config, object(t, `{"packages": ["a", "b", "c"]}`))
		equal(t, got.scripts(), []string{
			echo("hook"), echo("once"), echo("boot"), echo("instance"), echo("archived"),
			"#!/bin/sh\necho node1 ø", echo("${#a[@]} {{.Id}} --==rackwright=="),
		})
	}
}

// The lab neither fetches nor loads these parts, and says so when it gets one.
func TestCloudInitRecognisesIncludesAndHandlers(t *testing.T) {
	got := startLab(t).try(t, render(t,
		document(cloudinit.TypeIncludeOnce, "https://config.invalid/a"),
		document("", "#part-handler\ndef list_types(): return []\n"),
	))
	equal(t, got.Problems, []string{`#include refused: '#include-once\nhttps://config.invalid/a'`, "part-001: part handlers are not loaded"})
}

func TestCloudInitMergesWhatOnlyTheHostCan(t *testing.T) {
	lab := startLab(t)
	first := cloudinit.YAML("{hostname: first, locale: C, packages: [a], ntp: {enabled: false, servers: [a]}}")
	last := cloudinit.YAML("{hostname: last, packages: [c], ntp: {enabled: true, servers: [c]}}")
	for name, c := range map[string]struct {
		middle cloudinit.Part
		want   string
	}{
		"template": {
			document(cloudinit.TypeTemplate, "#cloud-config\nhostname: x\nlocale: {{ v1.cloud_name }}\npackages: [b]"),
			`{"hostname": "last", "locale": "nocloud", "packages": ["a", "b", "c"], "ntp": {"enabled": true, "servers": ["a", "c"]}}`,
		},
		"own rule": {
			cloudinit.YAML("merge_how: list(prepend)+dict(no_replace,recurse_list)\nlocale: ignored\npackages: [b]"),
			`{"hostname": "last", "locale": "C", "packages": ["b", "a", "c"], "ntp": {"enabled": false, "servers": ["a", "c"]}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			text := render(t, first, c.middle, last)
			equal(t, lab.read(t, text).Config, object(t, c.want))
			equal(t, lab.read(t, render(t, parse(t, text))).Config, object(t, c.want))
		})
	}
}

func TestExistingUserDataKeepsItsMeaning(t *testing.T) {
	lab := startLab(t)
	const config = "Content-Type: text/cloud-config\n\nruncmd: [id]\n"
	for name, text := range map[string]string{
		"YAML 1.1":    "#cloud-config\nx: [on, 'on', y, 0644, 0o644, 22:22, 52:54:00:12:34:56, 1.30, 1e3, 1_000, 2024-01-02, ~, .inf]\n",
		"keys":        "#cloud-config\nx: {on: 1, 'on': 2, 5: a, a: 1, a: 2, '': e, '<<': q}\ny:\n  - echo a: b\n",
		"long key":    "#cloud-config\nx:\n  ? " + strings.Repeat("k", 1100) + "\n  : [a]\n",
		"anchors":     "#cloud-config\na: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 0, <<: [*a, *b]}\nd: *a\n",
		"tags":        "#cloud-config\nx: [!!str 12, !!int '12', !!float 1, !!null '', !!binary aGk=]\n",
		"blocks":      "#cloud-config\na: |+\n  x\n\nb: >-\n  one\n  two\nc: |2\n    in\n  \tout\nd: plain\n  folded\ne: {}\nf: []\ng:\n",
		"JSON":        "#cloud-config\n{\"x\": {\"a\":\"\\u00e6\\/\", \"b\": [1.5, true, null]}}",
		"slashes":     "#cloud-config\n" + `x: ["s/\/a/\\/", 's/\/a/', s/\/a/]`,
		"script sort": multipart("b", scriptPart("setup.sh", "4"), scriptPart("9.sh", "2"), config, scriptPart("10.sh", "1"), "\n"+echo("3")),
		"nested":      multipart("a", multipart("b", scriptPart("z", "2"), config), scriptPart("y", "1")),
		"archive":     "#cloud-config-archive\n- {filename: z, content: \"#!/bin/sh\\nz\"}\n- 'runcmd: [id]'\n- \"#!/bin/sh\\na\"\n",
		"merge rule":  multipart("b", config, "Merge-Type: list(prepend)+dict(no_replace,recurse_list)\nContent-Type: text/cloud-config\n\nruncmd: [w]"),
	} {
		t.Run(name, func(t *testing.T) {
			want, got := lab.read(t, text), lab.read(t, render(t, parse(t, text)))
			equal(t, got.Config, want.Config)
			equal(t, runOrder(got), runOrder(want))
		})
	}
}

func TestCloudInitReadsWhatItWouldHaveLost(t *testing.T) {
	lab := startLab(t)
	for _, text := range []string{
		"\ufeff#cloud-config\nx: 1\n",
		"#cloud-config\n",
		"#cloud-config\nx: [=, <<, 2024-13-45, 0x_]\n",
		"\n\n" + echo("a"),
		"\n## template: jinja\n" + echo("a"),
		echo("MIME-Version: ø"),
		multipart("b", scriptPart("a", "ø")),
		multipart("b", scriptPart("a b", "1"), scriptPart("ab", "2")),
		"\n" + multipart("b", scriptPart("a", "1")),
	} {
		if before := lab.try(t, text); len(before.Problems) == 0 {
			t.Errorf("cloud-init has no trouble with %q", text)
		}
		lab.read(t, render(t, parse(t, text)))
	}
}
