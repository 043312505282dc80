package cloudinit_test

import (
	"testing"

	"github.com/rackwright/rackwright/cloudinit"
)

func TestMerge(t *testing.T) {
	for name, c := range map[string][3]string{
		"lists append":          {"a: [1, 2]", "a: [2]", "a: [1, 2, 2]"},
		"maps merge":            {"a: {b: {c: [1], d: 1}}", "a: {b: {c: [2], e: 2}}", "a: {b: {c: [1, 2], d: 1, e: 2}}"},
		"later scalar wins":     {"{a: true, b: {c: x}, d: [1]}", "{a: false, b: {c: ''}, d: 0}", "{a: false, b: {c: ''}, d: 0}"},
		"quoting is no matter":  {"'a': [1]", `"a": [2]`, "a: [1, 2]"},
		"empty key adds none":   {"{a: [1], b: 1}", "a:\nb:", "{a: [1], b: null}"},
		"aliases stay apart":    {"{a: &x [1], b: *x}", "{a: &x [2], c: *x}", "{a: [1, 2], b: [1], c: [2]}"},
		"both spellings of CAs": {"ca-certs: {trusted: [a]}", "ca_certs: {trusted: [b]}", "ca-certs: {trusted: [a, b]}"},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, render(t, cloudinit.YAML(c[0]), cloudinit.YAML(c[1])), render(t, cloudinit.YAML(c[2])))
		})
	}
}

func TestMergeRefusesAListAgainstAMap(t *testing.T) {
	err := cloudinit.YAML("a: {groups: [hunter2]}").With(cloudinit.YAML("a: {groups: {b: c}}")).Validate()
	refused(t, err, "a.groups is a list in one cloud-config and a map in another")
}

func TestScriptsKeepTheirPlaceAroundRuncmd(t *testing.T) {
	commands := cloudinit.Config{RunCommands: []cloudinit.Command{cloudinit.Shell("id")}}
	text := render(t,
		cloudinit.YAML("packages: [a]"), cloudinit.Script("z", echo("1")), commands,
		cloudinit.Script("a", echo("2")), commands, cloudinit.Script("a", echo("3")),
	)
	var got []string
	for _, d := range parse(t, text).Documents() {
		got = append(got, d.Content.Reveal())
	}
	equal(t, got, []string{echo("1"), "#cloud-config\npackages:\n  - a\nruncmd:\n  - id\n  - id\n", echo("2"), echo("3")})
}
