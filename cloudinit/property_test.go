package cloudinit_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rackwright/rackwright/cloudinit"
)

// A call to cloud-init is slow and a string is cheap, so each case holds many.
const batch = 60

var fragments = []string{
	"on", "Off", "yes", "NO", "y", "null", "~", "true", "0644", "0o7", "0x_", "0b1", "1.30", "1e3", "1_000", "22:22",
	"52:54:00:12:34:56", "2024-01-02", "2024-13-45", " 10:00:00", ".inf", ".NaN", "=", "<<", "-", "- ", "? ", ": ", ":", " #",
	"---", "...", "|", ">", "&a", "*a", "!", "%", "@", "`", "'", `"`, `\`, "{{", "[", "]", ",", " ", "\t", "\n", "\r\n", "\r",
	"\x7f", "\x1b", "\u0085", "\u00a0", "\u2028", "\ufeff", "\uffff", "ø", "😀", "word", "/", "From ",
	"MIME-Version: 1.0", "--==rackwright==", "--==rackwright==--", "#cloud-config", "#!",
}

func joined(from *rapid.Generator[string], most int) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(from, 0, most), func(parts []string) string { return strings.Join(parts, "") })
}

var awkward = rapid.OneOf(
	joined(rapid.SampledFrom(fragments), 6),
	joined(rapid.StringMatching(`[ \t]{0,2}[ -~]{0,6}\n`), 4),
	rapid.String(),
)

// check runs a property from a fixed seed, unless the command line gives one.
func check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "25", "rapid.nofailfile": "true"} {
		if !given[name] {
			if err := flag.Set(name, value); err != nil {
				t.Fatal(err)
			}
		}
	}
	rapid.Check(t, property)
}

func TestCloudInitReadsBackAwkwardStrings(t *testing.T) {
	lab := startLab(t)
	check(t, func(t *rapid.T) {
		var config cloudinit.Config
		var list, files []any
		keyed, args := map[string]any{}, []any{"echo"}
		for _, text := range rapid.SliceOfN(awkward, batch, batch).Draw(t, "strings") {
			list, keyed[text] = append(list, text), []any{map[string]any{"in": text}}
			text = strings.ReplaceAll(text, "\x00", "")
			config.Files = append(config.Files, cloudinit.File{Path: "/f", Content: secret(text)})
			files, args = append(files, map[string]any{"path": "/f", "content": text}), append(args, text)
		}
		words := make([]string, batch)
		for i := range words {
			words[i] = args[i+1].(string)
		}
		config.RunCommands = []cloudinit.Command{cloudinit.Exec("echo", words...)}

		got := lab.read(t, render(t, config, cloudinit.Setting("list", list), cloudinit.Setting("keyed", keyed)))
		equal(t, got.Config, map[string]any{"write_files": files, "runcmd": []any{args}, "list": list, "keyed": keyed})
	})
}

func TestCloudInitReadsBackAwkwardScripts(t *testing.T) {
	lab := startLab(t)
	check(t, func(t *rapid.T) {
		var parts []cloudinit.Part
		var want []string
		for _, body := range rapid.SliceOfN(awkward, 1, batch).Draw(t, "bodies") {
			want = append(want, "#!/bin/sh\n"+body)
			parts = append(parts, cloudinit.Script(awkward.Draw(t, "name"), "#!/bin/sh\n"+body))
		}
		equal(t, lab.read(t, render(t, parts...)).scripts(), want)
	})
}

func TestBareScalarsMeanWhatTheyMeanToCloudInit(t *testing.T) {
	lab := startLab(t)
	bare := rapid.OneOf(
		rapid.StringMatching(`[-+]?[0-9.][0-9_:.]{0,6}[0-9]([eE][-+]?[0-9])?`),
		rapid.StringMatching(`[-+]?0[xbo]_?[01][0-9a-gA-F_]{0,3}`),
		rapid.StringMatching(`(?i:on|off|yes|no|y|n|true|false|null|[-+]?\.inf|\.nan)`),
		rapid.StringMatching(`2024-0?[1-9]-[12][0-8]([Tt ]0?[0-9]:[0-5][0-9]:[0-5][0-9](\.[0-9]{0,3})?( ?Z| ?[-+]0?[0-9](:30)?)?)?`),
	)
	check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(bare, 4*batch, 4*batch).Draw(t, "words")
		text := "#cloud-config\nblock:\n- " + strings.Join(words, "\n- ") + "\nflow: [" + strings.Join(words, ", ") + "]\n"
		equal(t, lab.read(t, render(t, parse(t, text))).Config, lab.read(t, text).Config)
	})
}

func TestParseReadsBackWhatRenderWrote(t *testing.T) {
	check(t, func(t *rapid.T) {
		var data cloudinit.UserData
		for i, text := range rapid.SliceOfN(awkward, batch, batch).Draw(t, "strings") {
			data = data.With(cloudinit.Setting(fmt.Sprint("key", i%7), map[string][]string{text: {text}}), cloudinit.Script(text, "#!/bin/sh\n"+text))
		}
		text := render(t, data)
		equal(t, render(t, parse(t, text)), text)
	})
}
