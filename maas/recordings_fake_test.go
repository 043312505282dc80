package maas_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
)

// These came from a rack or a database that was told to fail, which in the fake is Inject's job.
var inducedFaults = []int{65, 66, 67, 147}

// replayer sends the recorded requests to the fake, bypassing the client.
type replayer struct {
	site
	// ids maps the recorded ids to those that the fake gave the same objects.
	ids map[string]string
}

func TestFakeAnswersLikeTheRecordings(t *testing.T) {
	onSite(t, maastest.Config{Series: []string{"focal", "jammy"}}, func(_ *testing.T, s site) {
		p := &replayer{site: s, ids: map[string]string{}}
		p.seed()
		for _, r := range recordings() {
			if !slices.Contains(inducedFaults, r.number) {
				p.catchUp(r.number)
				p.compare(r, p.send(r))
			}
		}
	})
}

func (p *replayer) seed() {
	for _, spec := range []maastest.MachineSpec{
		{SystemID: "y7mbfh", Hostname: "worker1", Tags: []string{"rke2"}},
		{SystemID: "cpknyw", Hostname: "worker2", Cores: 8, MemoryMiB: 16384, Zone: "az1", Pool: "k8s", Tags: []string{"nvme", "rke2"}, MACs: []string{"52:54:00:00:00:03"}},
		{SystemID: "nabb7a", Hostname: "worker3", MemoryMiB: 16384, PowerType: maas.PowerTypeManual},
		{SystemID: "wpcp7s", Hostname: "gpu1", Cores: 64, MemoryMiB: 262144, Tags: []string{"gpu", "nvme"}, MACs: []string{"52:54:00:00:00:0b"}},
		{SystemID: "w7tsmk", Hostname: "broken1", Status: maas.StatusBroken},
	} {
		p.AddMachine(spec)
	}
	for i, id := range []string{"ddx8fd", "nkhs7m", "s744hp", "7mypxr", "qd47ge", "f3hk6s"} {
		p.AddMachine(maastest.MachineSpec{SystemID: id, Hostname: fmt.Sprint("node", i+1), Cores: 6, MemoryMiB: 12288})
	}
	p.ids["33"] = fmt.Sprint(p.AddVMHost(maastest.VMHostSpec{Name: "lxd1"}))
	p.ids["34"] = fmt.Sprint(p.AddVMHost(maastest.VMHostSpec{Name: "kvm1", Cores: 2, MemoryMiB: 4096, StorageGB: 50}))
}

// catchUp takes the steps that were made, but not recorded, before a recording.
func (p *replayer) catchUp(number int) {
	ctx := p.t.Context()
	switch number {
	case 28:
		leaveVM := maas.Request{Method: "POST", Path: "machines", Op: "allocate", Params: url.Values{"name": {"nosuch"}, "dry_run": {"true"}}}
		must(0, p.Do(ctx, leaveVM, nil))
	case 54:
		p.SetStatus("worker1", maas.StatusDeployed)
	case 62:
		p.SetStatus("node3", maas.StatusFailedDeployment)
	case 68:
		p.SetStatus("worker2", maas.StatusDeployed)
	case 70:
		must(0, p.machines().PowerOff(ctx, "y7mbfh", maas.PowerOffOptions{}))
	case 73:
		must(p.machines().Unlock(ctx, "cpknyw", ""))
	case 79:
		power := maas.VMwarePower{Address: "192.0.2.60", User: "maas", Password: rackwright.NewSecret("example"), VMName: "new3"}
		p.ids["q6cydp"] = must(p.machines().Create(ctx, maas.MachineSpec{Architecture: "amd64", MACs: []string{"525400aa0003"}, Power: power})).SystemID
	case 148:
		p.SetStatus("node2", maas.StatusDeployed)
		p.ReportUserDataFailure("node2", "exit 1")
	}
}

var caller = regexp.MustCompile(`Caller: (\w+)`)

func (p *replayer) authorization(r recording) string {
	user, now := caller.FindStringSubmatch(r.Note)[1], time.Now()
	key := strings.Split(p.UserConfig(user).APIKey.Reveal(), ":")
	switch {
	case user == "none":
		return ""
	case r.number >= 132 && r.number <= 134:
		key[r.number-132] = "wrong"
	case r.number == 135:
		return "Bearer " + strings.Join(key, ":")
	case r.number == 137:
		now = now.Add(-10 * time.Minute)
	case r.number == 138:
		now = now.Add(time.Hour)
	}
	nonce := r.number
	if r.number == 136 {
		nonce = 2 // used long ago
	}
	return fmt.Sprintf(`OAuth oauth_signature_method="PLAINTEXT", oauth_consumer_key=%q, oauth_token=%q, oauth_signature="%%26%s", oauth_nonce="%d", oauth_timestamp="%d"`,
		key[0], key[1], key[2], nonce, now.Unix())
}

func (p *replayer) send(r recording) (reply recording) {
	path, form := r.Request.Path, r.Request.Form.Encode()
	for recorded, own := range p.ids {
		path, form = strings.ReplaceAll(path, "/"+recorded+"/", "/"+own+"/"), strings.ReplaceAll(form, "system_id="+recorded, "system_id="+own)
	}
	request := must(http.NewRequestWithContext(p.t.Context(), r.Request.Method, "http://maas.test"+path+"?"+r.Request.Query.Encode(), strings.NewReader(form)))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", p.authorization(r))
	response, err := p.ClientConfig().Transport.HTTPClient.Do(request)
	wantError(p.t, err, nil)
	defer response.Body.Close()
	reply.Response.Status, reply.Response.Body = response.StatusCode, must(io.ReadAll(response.Body))
	reply.Response.Headers = map[string]string{"Content-Type": response.Header.Get("Content-Type")}
	return reply
}

func (p *replayer) compare(want, got recording) {
	head := func(r recording) string {
		return fmt.Sprint(r.Response.Status, " ", strings.Split(r.Response.Headers["Content-Type"], ";")[0])
	}
	if head(got) != head(want) {
		p.t.Errorf("%s: got %s, want %s: %.200s", want.name, head(got), head(want), got.Response.Body)
		return
	}
	if !want.isJSON() {
		p.compareText(want, string(got.Response.Body))
		return
	}
	for _, difference := range shapeDifferences("", generic(got.Response.Body), generic(want.Response.Body)) {
		p.t.Errorf("%s: %s", want.name, difference)
	}
	gotMachines, wantMachines := summarize(got.Response.Body), summarize(want.Response.Body)
	if len(gotMachines) != len(wantMachines) {
		p.t.Fatalf("%s: got the machines %v, want %v", want.name, gotMachines, wantMachines)
	}
	for i, machine := range wantMachines {
		if _, seeded := p.Machine(machine.SystemID); !seeded && p.ids[machine.SystemID] == "" {
			p.ids[machine.SystemID] = gotMachines[i].SystemID
		}
		if id, mapped := p.ids[machine.SystemID]; mapped {
			machine.SystemID = id
		}
		if gotMachines[i] != machine {
			p.t.Errorf("%s: got %v, want %v", want.name, gotMachines[i], machine)
		}
	}
}

// compareText looks at how a message begins, which is what a client can go by.
func (p *replayer) compareText(want recording, got string) {
	text := want.text()
	if start := text[:min(len(text), 22)]; !strings.HasPrefix(text, "<") && !strings.HasPrefix(got, start) {
		p.t.Errorf("%s: got %q, want %q", want.name, got, text)
	}
}

type machineSummary struct {
	SystemID string `json:"system_id"`
	Status   string `json:"status_name"`
	Cores    int    `json:"cpu_count"`
	Memory   int    `json:"memory"`
}

func summarize(body []byte) []machineSummary {
	var list []machineSummary
	if json.Unmarshal(body, &list) != nil {
		_ = json.Unmarshal([]byte("["+string(body)+"]"), &list) // other replies give no system id
	}
	return slices.DeleteFunc(list, func(m machineSummary) bool { return m.SystemID == "" })
}

// shapeDifferences compares names and JSON types. Null passes for any type.
func shapeDifferences(path string, got, want any) (differences []string) {
	if got == nil || want == nil || strings.HasSuffix(path, ".params") { // params is "" or an object, by the record's age
		return nil
	}
	if fmt.Sprintf("%T", got) != fmt.Sprintf("%T", want) {
		return []string{fmt.Sprintf("%s is a %T, want a %T", path, got, want)}
	}
	switch want := want.(type) {
	case []any:
		if got := got.([]any); len(got) > 0 && len(want) > 0 {
			return shapeDifferences(path+"[]", got[0], want[0])
		}
	case map[string]any:
		got := got.(map[string]any)
		if a, b := slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)); !slices.Equal(a, b) {
			differences = append(differences, fmt.Sprintf("%s has the names %v, want %v", path, a, b))
		}
		for name := range want {
			differences = append(differences, shapeDifferences(path+"."+name, got[name], want[name])...)
		}
	}
	return differences
}
