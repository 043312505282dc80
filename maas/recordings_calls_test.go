package maas_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
)

// typedCall is the call of this package that makes a recorded request.
type typedCall struct {
	recordings []int
	// call gets the id in the recorded path.
	call func(ctx context.Context, c *maas.Client, id string) (any, error)
	// differ lists the parameters that the call, on purpose, sends otherwise.
	differ string
	// want is part of the printed result. If empty, the result must equal the reply.
	want string
}

type (
	ctx    = context.Context
	client = *maas.Client
)

func listing(filter maas.MachineFilter, numbers ...int) typedCall {
	return typedCall{recordings: numbers, call: func(x ctx, c client, _ string) (any, error) { return all(c.Machines.List(x, filter)) }}
}

func deploy(options maas.DeployOptions, differ string, numbers ...int) typedCall {
	return typedCall{numbers, func(x ctx, c client, id string) (any, error) { return c.Machines.Deploy(x, id, options) }, differ, ""}
}

func release(options maas.ReleaseOptions, numbers ...int) typedCall {
	return typedCall{numbers, func(x ctx, c client, id string) (any, error) { return c.Machines.Release(x, id, options) }, "", ""}
}

func allocate(id, agent string, numbers ...int) typedCall {
	return typedCall{numbers, func(x ctx, c client, _ string) (any, error) {
		return c.Machines.Allocate(x, maas.Selector{SystemID: id}, maas.AllocateOptions{AgentName: agent})
	}, "", ""}
}

func annotate(annotations map[string]string, numbers ...int) typedCall {
	return typedCall{numbers, func(x ctx, c client, id string) (any, error) { return c.Machines.SetAnnotations(x, id, annotations) }, "", ""}
}

func create(spec maas.MachineSpec, differ string, numbers ...int) typedCall {
	return typedCall{numbers, func(x ctx, c client, _ string) (any, error) { return c.Machines.Create(x, spec) }, differ, ""}
}

func events(filter maas.EventFilter, want string, numbers ...int) typedCall {
	return typedCall{numbers, func(x ctx, c client, _ string) (any, error) { return all(c.Events.List(x, filter)) }, "limit", want}
}

func createTag(spec maas.TagSpec, numbers ...int) typedCall {
	return typedCall{numbers, func(x ctx, c client, _ string) (any, error) { return c.Tags.Create(x, spec) }, "", ""}
}

func compose(spec maas.VMSpec, differ string, numbers ...int) typedCall {
	return typedCall{numbers, func(x ctx, c client, _ string) (any, error) { return c.VMHosts.Compose(x, 33, spec) }, differ, "std43e"}
}

var recordedVM = maas.VMSpec{Hostname: "rancher-w4", Cores: 4, MemoryMiB: 16384, Disks: []maas.VMDisk{{SizeGB: 40}, {SizeGB: 100}}}

var typedCalls = []typedCall{
	{[]int{1}, func(x ctx, c client, _ string) (any, error) { return c.Version(x) }, "", ""},
	{[]int{2, 3, 130, 132, 133, 134, 135, 136, 137, 138}, func(x ctx, c client, _ string) (any, error) { return c.WhoAmI(x) }, "", ""},
	listing(maas.MachineFilter{Hostnames: []string{"worker3"}}, 4),
	listing(maas.MachineFilter{Hostnames: []string{"worker"}}, 5),
	listing(maas.MachineFilter{MACs: []string{"5254.0000.0003"}}, 6),
	listing(maas.MachineFilter{SystemIDs: []string{"y7mbfh", "wpcp7s", "zzzzzz"}}, 8),
	listing(maas.MachineFilter{Statuses: []maas.Status{maas.StatusBroken}}, 9),
	listing(maas.MachineFilter{Tags: []string{"rke2", "nvme"}}, 11),
	listing(maas.MachineFilter{Tags: []string{"nosuch"}}, 12),
	listing(maas.MachineFilter{Zone: "az1"}, 13),
	listing(maas.MachineFilter{Hostnames: []string{"nosuch"}}, 16),
	listing(maas.MachineFilter{AgentName: "run-0001"}, 32),
	listing(maas.MachineFilter{Hostnames: []string{"worker1"}}, 34),
	listing(maas.MachineFilter{}, 131),
	listing(maas.MachineFilter{SystemIDs: []string{"nkhs7m"}, NotStatuses: []maas.Status{maas.StatusDeploying}}, 150),
	{[]int{17, 18, 19, 31, 33, 39, 51, 54, 61, 62, 76, 115, 148}, func(x ctx, c client, id string) (any, error) { return c.Machines.Get(x, id) }, "", ""},
	allocate("cpknyw", "run-0002", 35), allocate("cpknyw", "", 36), allocate("std43e", "", 116), allocate("qd47ge", "", 147),
	annotate(map[string]string{"cluster": "demo", "role": "worker"}, 44),
	annotate(map[string]string{"role": ""}, 45),
	annotate(map[string]string{"a": "b"}, 46, 47),
	deploy(maas.DeployOptions{Series: "nosuch"}, "", 48),
	deploy(maas.DeployOptions{Series: "jammy"}, "", 49, 55, 59, 64, 65, 66, 67),
	deploy(maas.DeployOptions{Series: "jammy", UserData: rackwright.NewSecret("#cloud-config\nruncmd:\n  - echo registered\n")}, "", 50),
	deploy(maas.DeployOptions{Series: "jammy", UserData: rackwright.NewSecret("#!/bin/sh\nsecond\n")}, "", 52),
	deploy(maas.DeployOptions{Series: "ubuntu/jammy"}, "user_data", 57),
	deploy(maas.DeployOptions{AgentName: "run-0004"}, "user_data", 58),
	{[]int{56, 60}, func(x ctx, c client, id string) (any, error) { return nil, c.Machines.Abort(x, id, "") }, "", "nil"},
	{[]int{68}, func(x ctx, c client, id string) (any, error) { return c.Machines.Lock(x, id, "") }, "", ""},
	release(maas.ReleaseOptions{}, 38, 69, 71, 72, 74, 85),
	release(maas.ReleaseOptions{Comment: "done"}, 70),
	release(maas.ReleaseOptions{Erase: true, QuickErase: true}, 73),
	create(maas.MachineSpec{
		Hostname: "new1", Architecture: "amd64/generic", MACs: []string{"52:54:00:AA:00:01"}, SkipCommissioning: true,
		Power: maas.IPMIPower{Address: "192.0.2.50", User: "maas", Password: rackwright.NewSecret("example-bmc-password")},
	}, "", 75, 77),
	create(maas.MachineSpec{Hostname: "new2", Architecture: "amd64", MACs: []string{"525400aa0002"}, Power: maas.ManualPower{}}, "commission", 78),
	create(maas.MachineSpec{Architecture: "amd64/generic", MACs: []string{"525400aa0004"}, Power: maas.GenericPower{Type: "redfish"}, SkipCommissioning: true}, "", 80),
	create(maas.MachineSpec{Architecture: "amd64/generic", MACs: []string{"525400aa0005"}, Power: maas.GenericPower{Type: "vsphere"}}, "commission", 81),
	{[]int{79, 83, 84}, func(x ctx, c client, id string) (any, error) { return c.Machines.PowerParameters(x, id) }, "", "power_pass:[redacted]"},
	{[]int{86, 87}, func(x ctx, c client, id string) (any, error) {
		return c.Machines.Commission(x, id, maas.CommissionOptions{TestingScripts: []string{"none"}})
	}, "enable_ssh testing_scripts", ""},
	{[]int{88}, func(x ctx, c client, id string) (any, error) {
		return c.Machines.Update(x, id, maas.MachineChange{Hostname: "node6b", Description: new("renamed")})
	}, "", ""},
	{[]int{89, 90, 123}, func(x ctx, c client, id string) (any, error) { return nil, c.Machines.Delete(x, id) }, "", "nil"},
	events(maas.EventFilter{SystemIDs: []string{"s744hp"}, Level: maas.LevelDebug}, "Marking node failed - Installation failed", 63),
	events(maas.EventFilter{SystemIDs: []string{"y7mbfh"}}, "[Released Releasing Deployed ", 91),
	events(maas.EventFilter{After: 24, Limit: 3}, "generic Deployed Deploying]", 92),
	events(maas.EventFilter{After: 999999}, "[]", 93),
	events(maas.EventFilter{SystemIDs: []string{"nkhs7m"}, Level: maas.LevelError}, "post-installation failure", 149),
	createTag(maas.TagSpec{Name: "etcd", Comment: "etcd nodes"}, 96), createTag(maas.TagSpec{Name: "etcd"}, 97), createTag(maas.TagSpec{Name: "mine"}, 102),
	createTag(maas.TagSpec{Name: "big-ram", Definition: `//node[@id="memory"]/size > 270000000000`}, 98),
	{[]int{103}, func(x ctx, c client, id string) (any, error) {
		return c.Tags.Assign(x, id, "wpcp7s", "qd47ge", "zzzzzz")
	}, "", "2"},
	{[]int{104}, func(x ctx, c client, id string) (any, error) { return c.Tags.Unassign(x, id, "qd47ge") }, "", "1"},
	{[]int{105}, func(x ctx, c client, id string) (any, error) { return c.Tags.Assign(x, id, "wpcp7s") }, "", "1"},
	{[]int{107}, func(x ctx, c client, _ string) (any, error) { return all(c.Tags.List(x)) }, "", ""},
	{[]int{108}, func(x ctx, c client, id string) (any, error) { return c.Tags.Get(x, id) }, "", ""},
	{[]int{109}, func(x ctx, c client, id string) (any, error) { return nil, c.Tags.Delete(x, id) }, "", "nil"},
	{[]int{110}, func(x ctx, c client, _ string) (any, error) { return all(c.VMHosts.List(x)) }, "", ""},
	compose(recordedVM, "storage", 114), compose(recordedVM, "hostname cores memory storage", 117, 118, 119, 121),
	{[]int{124}, func(x ctx, c client, _ string) (any, error) { return all(c.Zones.List(x)) }, "", ""},
	{[]int{125}, func(x ctx, c client, _ string) (any, error) { return all(c.Pools.List(x)) }, "", ""},
	{[]int{127}, func(x ctx, c client, _ string) (any, error) { return all(c.Subnets.List(x)) }, "", ""},
	{[]int{128}, func(x ctx, c client, _ string) (any, error) { return all(c.BootImages.List(x)) }, "", ""},
	{[]int{129}, func(x ctx, c client, _ string) (any, error) { return c.BootImages.DefaultSeries(x) }, "", ""},
}

func TestCallsMakeTheRecordedRequests(t *testing.T) {
	for _, typed := range typedCalls {
		for _, number := range typed.recordings {
			t.Run(recorded(number).name, func(t *testing.T) { typed.replay(t, recorded(number)) })
		}
	}
}

func (typed typedCall) replay(t *testing.T, r recording) {
	describe := func(method, path string, query, form url.Values) string {
		query, form = maps.Clone(query), maps.Clone(form)
		for name := range strings.FieldsSeq(typed.differ) {
			query.Del(name)
			form.Del(name)
		}
		return fmt.Sprintf("%s %s?%s %s", method, path, query.Encode(), form.Encode())
	}
	var sent []string
	c := clientOn(func(request *http.Request) *http.Response {
		_ = request.ParseForm() // fails on a POST without a body, which has no fields either
		sent = append(sent, describe(request.Method, request.URL.Path, request.URL.Query(), request.PostForm))
		return r.reply()
	})
	result, err := typed.call(t.Context(), c, strings.Split(strings.TrimPrefix(r.Request.Path, apiRoot), "/")[1])
	wantError(t, err, r.kind())
	equal(t, sent[0], describe(r.Request.Method, r.Request.Path, r.Request.Query, r.Request.Form))
	if err == nil && typed.want == "" {
		wantSameValues(t, "result", generic(must(json.Marshal(result))), generic(r.Response.Body))
	} else if printed := fmt.Sprint(result); err == nil && !strings.Contains(printed, typed.want) {
		t.Errorf("the result %s lacks %q", printed, typed.want)
	}
}

func TestEventTimeIsParsed(t *testing.T) {
	c := clientOn(func(*http.Request) *http.Response { return recorded(91).reply() })
	event := must(all(c.Events.List(t.Context(), maas.EventFilter{})))[0]
	equal(t, fmt.Sprintln(event.ID, event.SystemID, event.Level, event.Time), "103 y7mbfh INFO 2026-12-25 02:55:33 +0000 UTC\n")
}
