package cloudinit_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
)

func utf16LE(text string) string {
	out := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

var samples = []string{
	"#cloud-config\nwrite_files:\n- path: /a\n  content: |\n    blå\n    bær\n",
	echo("blåbær"),
	"## template: jinja\n#cloud-config\nhostname: {{ v1.local_hostname }}\n",
	"#cloud-boothook\n" + echo("hook"),
	"#include\nhttps://config.invalid/a\n# a comment\n",
	"#cloud-config-jsonp\n[{\"op\": \"remove\", \"path\": \"/a\"}]\n",
	"#cloud-config-archive\n- type: text/cloud-boothook\n  content: |\n    #!/bin/sh\n    true\n- 'a: 1'\n",
	multipart("b", scriptPart("a", "blåbær"), "Content-Type: text/cloud-config\n\na: 1\n"),
}

func TestParseRepairsWhatEditorsDo(t *testing.T) {
	crlf := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	for name, save := range map[string]func(string) string{
		"BOM":         func(text string) string { return "\ufeff" + text },
		"CRLF":        crlf,
		"CR":          func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
		"blank lines": func(text string) string { return "\n \t\n\t" + text },
		"Notepad":     func(text string) string { return "\ufeff" + crlf("\n"+text) },
		"PowerShell":  func(text string) string { return utf16LE(crlf(text)) },
		"gzip":        gzipped,
	} {
		t.Run(name, func(t *testing.T) {
			for _, sample := range samples {
				equal(t, render(t, parse(t, save(sample))), render(t, parse(t, sample)))
			}
		})
	}
}

func TestParseReadsMIMEAsToolsWriteIt(t *testing.T) {
	script := echo("æ=1")
	part := func(headers, body string) string { return multipart("b", headers+"\n\n"+body) }
	for name, text := range map[string]string{
		"base64":           part("Content-Type: text/x-shellscript\nContent-Transfer-Encoding: BASE64", encoded(script)+" \n"),
		"quoted-printable": part("Content-Transfer-Encoding: quoted-printable", "#!/bin/sh\necho =C3=A6=\n=3D1\n"),
		"plain text":       part("content-type: TEXT/PLAIN; charset=utf-8", script),
		"gzipped part":     part("Content-Type: application/x-gzip\nContent-Transfer-Encoding: base64", encoded(gzipped(script))),
		"no last boundary": strings.TrimSuffix(part("Mime-Version: 1.0", script), "\n--b--\n"),
		"no last newline":  strings.TrimSuffix(part("Mime-Version: 1.0", script), "\n"),
		"mailbox line":     "From nobody Mon Jan  1 00:00:00 2024\n" + part("X-Any: 1", script),
		"one part":         "MIME-Version: 1.0\nContent-Type: text/x-shellscript\n\n" + script,
		"empty part":       multipart("b", "\n", "\n"+script),
	} {
		t.Run(name, func(t *testing.T) { equal(t, render(t, parse(t, text)), script) })
	}
}

func TestParseOfNothingIsEmpty(t *testing.T) {
	for _, text := range []string{"", "\ufeff\r\n", gzipped("")} {
		equal(t, parse(t, text).IsZero(), true)
	}
}

func TestParseNamesTheCause(t *testing.T) {
	for _, c := range [][2]string{
		{"# cloud-config\npassword: hunter2", "exactly as #cloud-config"},
		{"---\n#cloud-config\npassword: hunter2", "move #cloud-config to the first line"},
		{"# licence\n" + echo(password), "move the #! line"},
		{"password: hunter2", "start it with #cloud-config"},
		{encoded(echo(password)), "it is base64"},
		{"[redacted]", "redacted form"},
		{"\n#cloud-config\na:\n\tpassword: hunter2", "line 4: not valid YAML"},
		{"#cloud-config\na: 1\n---\npassword: hunter2", "second YAML document"},
		{"#cloud-config\n- hunter2", "keys with values"},
		{"#cloud-config\npassword: *hunter2", "put it in quotes"},
		{"#cloud-config\nhostname: {{ hunter2 }}", "## template: jinja"},
		{"#cloud-config\n<<: hunter2", "<< takes a map"},
		{"#cloud-config\na: !!set {hunter2}", "!!set is not supported"},
		{"#cloud-config\nlaunch-index: 1", "launch indexes"},
		{echo("hunter2 \xe6"), "line 2 is not UTF-8"},
		{"#cloud-boothook\necho hunter2", "such as #!/bin/sh"},
		{"## template: jinja\npassword: hunter2", "must render to"},
		{"#include\nhunter2", "line 2 of the include list"},
		{"#cloud-config-jsonp\n{\"hunter2\": 1}", "must be a JSON list"},
		{"#cloud-config-jsonp\n[{\"op\": \"hunter2\"}]", "operation 1"},
		{"#cloud-config-archive\npassword: hunter2", "expected a list"},
		{"#cloud-config-archive\n- {content: '#!', launch-index: 1}", "archive entry 1: launch indexes"},
		{gzipped(echo(password))[:20], "damaged or cut short"},
		{strings.ReplaceAll(multipart("b", scriptPart("a", password)), "--b", "--c"), "boundary must match"},
		{"MIME-Version: 1.0\nhunter2\n", "headers are malformed"},
		{multipart("b", scriptPart("a", "1"), "hunter2\n\n"), "MIME part 2: the MIME headers"},
		{multipart("b", "Content-Transfer-Encoding: base64\n\n*hunter2"), "does not match its Content-Transfer-Encoding"},
		{multipart("b", "Content-Transfer-Encoding: hunter2\n\nx"), "is not one of 7bit"},
		{multipart("b", "Content-Type: text/cloud-config\n\n## template: jinja\n#cloud-config\n"), "marks it as text/jinja2"},
		{multipart("b", "Launch-Index: 1\n\n#!/bin/sh"), "launch indexes"},
	} {
		_, err := cloudinit.Parse([]byte(c[0]))
		refused(t, err, c[1])
	}
}

func aliasBomb(levels int) string {
	text := "#cloud-config\na0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < levels; i++ {
		text += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return text
}

func nested(depth int, wrap func(level int, inner string) string) string {
	text := echo("deep")
	for level := range depth {
		text = wrap(level, text)
	}
	return text
}

func inMultipart(level int, inner string) string {
	if level == 0 {
		inner = "\n" + inner
	}
	return multipart(fmt.Sprintf("level%dx", level), inner)
}

func TestParseLimits(t *testing.T) {
	repeated := func(count int, part string) string {
		return multipart("b", strings.Repeat(part+"\n--b\n", count-1)+part)
	}
	megabyte := gzipped(strings.Repeat("#!", 1<<19))
	for name, c := range map[string][2]string{
		"large":             {echo(strings.Repeat("x", 8<<20)), "larger than 8 MiB"},
		"gzip bomb":         {strings.Repeat(megabyte, 4096), "larger than 8 MiB"},
		"many small bombs":  {repeated(100, "Content-Transfer-Encoding: base64\n\n"+encoded(megabyte)), "more than 32 MiB"},
		"alias bomb":        {aliasBomb(12), "aliases expanded"},
		"many alias bombs":  {repeated(100, "\n"+aliasBomb(5)), "more than 32 MiB"},
		"deep YAML":         {"#cloud-config\na: " + strings.Repeat("[", 70) + strings.Repeat("]", 70), "nested more than 64"},
		"deep MIME":         {nested(1000, inMultipart), "nested more than 8"},
		"deep gzip":         {nested(9, func(_ int, inner string) string { return gzipped(inner) }), "nested more than 8"},
		"deep archive":      {nested(9, func(_ int, inner string) string { return fmt.Sprintf("#cloud-config-archive\n- %q", inner) }), "nested more than 8"},
		"many parts":        {repeated(501, "\n#!/bin/sh"), "more than 500 parts"},
		"many empty parts":  {repeated(100_000, "\n"), "more than 500 parts"},
		"MIME at the limit": {nested(9, inMultipart), "nested more than 8"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := cloudinit.Parse([]byte(c[0]))
			refused(t, err, c[1])
		})
	}
	equal(t, render(t, parse(t, nested(8, inMultipart))), echo("deep"))
	equal(t, len(parse(t, repeated(500, "\n#!/bin/sh")).Documents()), 500)
}

func FuzzParse(f *testing.F) {
	for _, seed := range append(samples, aliasBomb(3), gzipped(samples[0]), utf16LE(samples[1]), nested(3, inMultipart)) {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		data, err := cloudinit.Parse(input)
		if err == nil {
			err = data.Validate()
		}
		if err != nil {
			if !errors.Is(err, rackwright.ErrInvalid) {
				t.Fatalf("error without a kind: %v", err)
			}
			return
		}
		// What we write, we can read; and a lone part survives unchanged.
		text := render(t, data)
		again := render(t, parse(t, text))
		if documents := data.Documents(); len(documents) == 1 && documents[0].Type == cloudinit.TypeCloudConfig {
			equal(t, again, text)
		}
	})
}
