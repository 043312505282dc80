package cloudinit_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/rackwright/rackwright/cloudinit"
)

func TestEmptyPartsMakeEmptyUserData(t *testing.T) {
	var zero cloudinit.UserData
	data := zero.With(nil, zero, cloudinit.Config{}, cloudinit.Document{}, cloudinit.Include(),
		(*cloudinit.Config)(nil), (*cloudinit.UserData)(nil), (*cloudinit.Document)(nil))
	equal(t, data.IsZero(), true)
	equal(t, render(t, data), "")
	equal(t, data.String(), "")
}

func TestLaterChangesToAPartHaveNoEffect(t *testing.T) {
	config, setting := &cloudinit.Config{Packages: []string{"curl"}}, []string{"a"}
	data := cloudinit.New(config, cloudinit.Setting("x", setting))
	config.Packages[0], setting[0] = "changed", "changed"
	equal(t, render(t, data), "#cloud-config\npackages:\n  - curl\nx:\n  - a\n")
}

func TestATemplateCanBeSharedBetweenGoroutines(t *testing.T) {
	template := fleetTemplate()
	forHost := func(base cloudinit.UserData, host int) cloudinit.UserData {
		return base.With(cloudinit.Config{Packages: []string{fmt.Sprint(host)}}, cloudinit.Script("join", echo(fmt.Sprint(host))))
	}
	var group sync.WaitGroup
	for host := range 20 {
		group.Go(func() {
			got, err := forHost(template, host).Render(cloudinit.RenderOptions{Gzip: true})
			want, _ := forHost(fleetTemplate(), host).Render(cloudinit.RenderOptions{Gzip: true})
			if err != nil || got != want || !template.Equal(fleetTemplate()) {
				t.Errorf("host %d got another's user data: %v", host, err)
			}
		})
	}
	group.Wait()
}

func TestEqual(t *testing.T) {
	a, bad := cloudinit.YAML("packages: [a]"), cloudinit.Script("", "bad")
	equal(t, a.Equal(cloudinit.New(cloudinit.Config{Packages: []string{"a"}})), true)
	equal(t, a.Equal(cloudinit.YAML("packages: [b]")), false)
	equal(t, bad.Equal(cloudinit.UserData{}), false)
}

func TestNothingPrintsItsContent(t *testing.T) {
	config := cloudinit.Config{
		Users:       []cloudinit.User{{Name: "ops", PasswordHash: secret("$6$" + password)}},
		Files:       []cloudinit.File{{Path: "/a", Content: secret(password)}},
		RunCommands: []cloudinit.Command{cloudinit.Shell(password), cloudinit.Exec("login", password)},
	}
	data := cloudinit.New(config, cloudinit.Script("", echo(password)))
	equal(t, strings.Count(render(t, data), password), 5)
	type holder struct {
		Exported   any
		unexported any
	}
	var out bytes.Buffer
	for _, value := range []any{data, &data, config, data.Documents()} {
		held := holder{value, value}
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
			fmt.Fprintf(&out, verb+verb, value, held)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value, "held", held)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value, "held", held)
		equal(t, json.NewEncoder(&out).Encode(held), nil)
		equal(t, yaml.NewEncoder(&out).Encode(held), nil)
	}
	if strings.Contains(out.String(), password) {
		t.Fatalf("leaked:\n%s", &out)
	}
}

func TestUserDataCanBeReadFromAConfigurationFile(t *testing.T) {
	var settings struct{ UserData cloudinit.UserData }
	equal(t, json.Unmarshal([]byte(`{"UserData": "#!/bin/sh\necho a\n"}`), &settings), nil)
	equal(t, render(t, settings.UserData), echo("a"))

	saved, _ := json.Marshal(settings)
	refused(t, json.Unmarshal(saved, &settings), "redacted form")
}
