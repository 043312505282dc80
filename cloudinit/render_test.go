package cloudinit_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rackwright/rackwright/cloudinit"
)

func scriptOfSize(size int, filler string) cloudinit.UserData {
	return cloudinit.Script("", "#!"+strings.Repeat(filler, size)[:size-2])
}

func incompressible(size int) cloudinit.UserData {
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return cloudinit.Script("", echo(password+encoded(string(noise))))
}

func TestRenderCompressesOnlyWhenAskedOrNeeded(t *testing.T) {
	for _, c := range []struct {
		options cloudinit.RenderOptions
		size    int
		gzip    bool
	}{
		{cloudinit.RenderOptions{Platform: cloudinit.MAAS}, 2 << 20, false},
		{cloudinit.RenderOptions{Platform: cloudinit.MAAS, Gzip: true}, 10, true},
		{cloudinit.RenderOptions{Platform: cloudinit.OpenStack}, 49_149, false},
		{cloudinit.RenderOptions{Platform: cloudinit.OpenStack}, 49_150, true},
		{cloudinit.RenderOptions{Platform: cloudinit.OpenStack, MaxBytes: 1 << 20}, 49_150, true},
		{cloudinit.RenderOptions{Platform: cloudinit.EC2}, 16_384, false},
		{cloudinit.RenderOptions{Platform: cloudinit.EC2}, 16_385, true},
		{cloudinit.RenderOptions{Platform: cloudinit.Incus}, 900 << 10, false},
		{cloudinit.RenderOptions{MaxBytes: 100}, 100, false},
		{cloudinit.RenderOptions{MaxBytes: 100}, 101, true},
	} {
		data := scriptOfSize(c.size, "x")
		got, err := data.Render(c.options)
		if err != nil || strings.HasPrefix(got.Reveal(), "\x1f\x8b") != c.gzip || !parse(t, got.Reveal()).Equal(data) {
			t.Errorf("%d bytes with %+v: got %.10q, %v", c.size, c.options, got.Reveal(), err)
		}
	}
}

func TestRenderRefusals(t *testing.T) {
	for _, c := range []struct {
		data    cloudinit.UserData
		options cloudinit.RenderOptions
		want    string
	}{
		{incompressible(50_000), cloudinit.RenderOptions{Platform: cloudinit.OpenStack}, "even with gzip, and the limit is 49149"},
		{scriptOfSize(1<<20, "x"), cloudinit.RenderOptions{Platform: cloudinit.Incus}, "bytes, and the limit is 983040"},
		{scriptOfSize(200_000, "<"), cloudinit.RenderOptions{Platform: cloudinit.Incus}, "the limit is 983040"},
		{scriptOfSize(101, "x"), cloudinit.RenderOptions{Platform: cloudinit.Incus, MaxBytes: 100}, "the limit is 100"},
		{cloudinit.UserData{}, cloudinit.RenderOptions{Platform: cloudinit.Incus, Gzip: true}, "cannot take gzip"},
		{cloudinit.UserData{}, cloudinit.RenderOptions{Platform: "azure"}, "set MaxBytes"},
		{cloudinit.UserData{}, cloudinit.RenderOptions{MaxBytes: -1}, "negative"},
	} {
		got, err := c.data.Render(c.options)
		refused(t, err, c.want)
		equal(t, got.IsZero(), true)
	}
}

func TestValidateNamesEveryBadPart(t *testing.T) {
	err := cloudinit.New(
		cloudinit.Script("fine", echo("a")),
		cloudinit.Script("setup", "echo "+password),
		document("text/cloud-confg", password),
		document("text/plain\nX: y", password),
		cloudinit.Document{Content: secret("#cloud-config"), MergeType: "list()\nX: y"},
		cloudinit.Config{Hostname: "a b"},
		cloudinit.Include("config.invalid/"+password),
		cloudinit.Script("blank", ""),
	).Validate()
	for _, want := range []string{
		"part 2 (setup): the script cannot", `did you mean "text/cloud-config"?`, "part 4: the type is not",
		"part 5: the merge type", "part 6.Hostname", "part 7: line 1 of the include list", "part 8 (blank)",
	} {
		refused(t, err, want)
	}

	var many cloudinit.UserData
	for range 501 {
		many = many.With(cloudinit.Script("", echo("a")))
	}
	refused(t, many.Validate(), "more than 500 parts")
}

func TestHandlersGetTheirPartsUntouched(t *testing.T) {
	blob := cloudinit.Document{Type: "application/x-firmware", Name: "fw.bin", Content: secret(gzipped("\r\n\xff"))}
	text := render(t, document(cloudinit.TypePartHandler, "def list_types(): pass\n"), blob)
	equal(t, parse(t, text).Documents()[1], blob)
}

func fleetTemplate() cloudinit.UserData {
	config := cloudinit.Config{Users: []cloudinit.User{{Name: "ops", SSHAuthorizedKeys: []string{sshKey}}}}
	for i := range 20 {
		config.Files = append(config.Files, cloudinit.File{
			Path: fmt.Sprint("/etc/app/", i), Content: secret(strings.Repeat(fmt.Sprintf("setting%d = value\n", i), 20)),
		})
	}
	return cloudinit.New(config, cloudinit.YAML("packages: [curl, jq]\nruncmd: [sysctl --system]"), cloudinit.Script("setup", echo("ready")))
}

func BenchmarkRender(b *testing.B) {
	template := fleetTemplate()
	run := func(name string, options cloudinit.RenderOptions, data func(host int) cloudinit.UserData) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for host := 0; b.Loop(); host++ {
				if _, err := data(host).Render(options); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	joining := func(host int) cloudinit.UserData {
		return template.With(cloudinit.Script("join", echo(fmt.Sprint(host, strings.Repeat(" token", 500)))))
	}
	run("again", cloudinit.RenderOptions{}, func(int) cloudinit.UserData { return template })
	run("with-join-script", cloudinit.RenderOptions{}, joining)
	run("with-join-script-gzip", cloudinit.RenderOptions{Gzip: true}, joining)
}
