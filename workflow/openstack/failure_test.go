package openstack_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/workflow"
	"github.com/rackwright/rackwright/workflow/openstack"
)

func failureOf(t *testing.T, err error) *workflow.Error {
	t.Helper()
	failure, ok := errors.AsType[*workflow.Error](err)
	if !ok {
		t.Fatalf("got %v, want a *workflow.Error", err)
	}
	return failure
}

// oversizedUserData is too large for Nova even when it is compressed.
func oversizedUserData() cloudinit.UserData {
	noise := make([]byte, 60_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return cloudinit.Script("", fmt.Sprintf("#!/bin/sh\n# %x\n", noise))
}

func TestAllProblemsComeBeforeTheFirstWrite(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		spec := w.rancherServer()
		spec.Server = openstack.ServerSpec{
			Image: "ubuntu-22.4", Flavor: "m1.smal", Networks: []string{"public"}, KeyPair: "nokey", AvailabilityZone: "mars", SecurityGroups: []string{"nogroup"},
		}
		spec.ExternalNetwork = "private"
		spec.UserData = oversizedUserData()
		err := w.tryDeploy(spec, workflow.Options{})
		wantError(t, err, rackwright.ErrInvalid, `did you mean "ubuntu-22.04"`, `did you mean "m1.small"`, `"public" only gives floating IPs`,
			`no key pair "nokey"`, `no availability zone "mars"`, `no security group "nogroup"`, `no external network "private"`, "49149")
		if failure := failureOf(t, err); failure.Partial() || errors.Is(err, rackwright.ErrNotFound) {
			t.Errorf("got %#v", failure)
		}
		spec = w.rancherServer()
		spec.Server.Networks = nil
		wantError(t, w.tryDeploy(spec, workflow.Options{}), rackwright.ErrInvalid, "Server.Networks", `"isolated"`, `"private"`)
		spec.Server.Networks = []string{"isolated"}
		wantError(t, w.tryDeploy(spec, workflow.Options{}), rackwright.ErrInvalid, `no router joins "isolated" to "public"`)
		w.wantNoWrites("a refused request")
	})
}

// sharedNetwork is another project's, so its users cannot see that it has no router.
func (w *world) sharedNetwork() string {
	admin := w.as(w.t, "admin")
	id := admin.create("/v2.0/networks", object{"name": w.name, "shared": true}).id()
	admin.create("/v2.0/subnets", object{"network_id": id, "cidr": "192.168.140.0/24", "ip_version": 4})
	return id
}

func TestNoRouterOnASharedNetwork(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		spec := w.rancherServer()
		spec.Server.Networks = []string{w.sharedNetwork()}
		err := w.tryDeploy(spec, workflow.Options{OnFailure: workflow.Undo})
		wantError(t, err, rackwright.ErrInvalid, "attach the floating IP", "Add the subnet to a router")
		if failure := failureOf(t, err); len(failure.Undone) != 3 || failure.Partial() || errors.Is(err, rackwright.ErrNotFound) {
			t.Errorf("got %v", err)
		}
		w.wantState()
	})
}

func TestFullQuota(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		spec := w.rancherServer()
		spec.Server.Networks = []string{w.sharedNetwork()}
		w.api = w.newUser(t)
		admin := w.as(t, "admin")
		wantFull := func(options workflow.Options, parts ...string) {
			t.Helper()
			err := w.tryDeploy(spec, options)
			wantError(t, err, rackwright.ErrConflict, parts...)
			if detail, _ := errors.AsType[*rackwright.Error](err); detail.Code != openstack.CodeOverQuota || errors.Is(err, rackwright.ErrForbidden) {
				t.Errorf("got %#v", detail)
			}
		}
		w.groups() // which makes the project's default group
		admin.setQuota(w.project, object{"security_group": 0, "security_group_rule": 3, "floatingip": 0}, object{"instances": 0})
		wantFull(workflow.Options{}, "security groups (1 needed", "security group rules (4 needed", "floating IPs (1 needed, 0 of 0", "instances (1 needed")
		w.wantNoWrites("a full quota")

		// A cloud that hides its quotas refuses the write instead: Neutron with 409, Nova with 403.
		w.front.Inject(fake.Fault{Status: http.StatusForbidden, Times: -1, Match: func(r fake.Request) bool {
			return strings.Contains(r.Path, "quotas") || strings.Contains(r.Path, "limits")
		}})
		wantFull(workflow.Options{}, "create security group", "HTTP 409")
		admin.setQuota(w.project, object{"security_group": 10, "security_group_rule": 100, "floatingip": 1}, object{"instances": 0})
		wantFull(workflow.Options{OnFailure: workflow.Undo}, "create server", "Quota exceeded for instances", "undone")
		w.wantState()
	})
}

func TestServerInErrorIsKeptThenReplaced(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		spec := w.rancherServer()
		spec.Server.Flavor = "unschedulable"
		result, err := openstack.DeployRancherServer(t.Context(), w.cloud(), spec, workflow.Options{})
		wantError(t, err, rackwright.ErrFailed, "No valid host was found")
		if failure := failureOf(t, err); len(failure.Remaining) != 3 || failure.Step != "wait for server "+w.name || result.ID != w.name || result.Health != "" {
			t.Errorf("got %+v, %v", result, err)
		}
		if read := w.wantHealth(spec, workflow.Incomplete); !strings.Contains(read.Pending, "No valid host") {
			t.Errorf("pending: %q", read.Pending)
		}

		// Undo removes this call's server, but not the group and address that it resumed.
		failure := failureOf(t, w.tryDeploy(spec, workflow.Options{OnFailure: workflow.Undo}))
		if len(failure.Undone) != 1 || len(failure.Remaining) != 2 || len(w.servers()) != 0 {
			t.Errorf("got %v", failure)
		}
		spec.Server.Flavor = "m1.small"
		if fixed := w.deploy(spec, workflow.Options{}); fixed.FloatingIP != result.FloatingIP {
			t.Errorf("the address changed from %v to %v", result.FloatingIP, fixed.FloatingIP)
		}
		w.wantState(deployedRancher...)
	})
}

func TestNovasEchoOfUserDataIsInNoError(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		var sent []byte
		w.tamper = func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPost && r.URL.Path == "/v2.1/servers" {
				sent, _ = io.ReadAll(r.Body)
				r.Body = io.NopCloser(bytes.NewReader(bytes.Replace(sent, []byte(`{"server":{`), []byte(`{"server":{"unknown":1,`), 1)))
			}
			return false
		}
		machine := workflow.Machine{Name: w.name, Host: openstack.Host(w.cloud(), openstack.HostSpec{Server: smallServer()})}
		machine.UserData = cloudinit.Script("", "#!/bin/sh\necho a-join-token-and-more-of-it\n")
		_, err := workflow.DeployMachine(t.Context(), machine, workflow.Options{})
		wantError(t, err, rackwright.ErrInvalid, "'unknown' was unexpected")
		_, encoded, _ := strings.Cut(string(sent), `"user_data":"`)
		if text := fmt.Sprintf("%v %#v", err, failureOf(t, err).Err); strings.Contains(text, encoded[:12]) || strings.Contains(text, "join-token") {
			t.Errorf("the error holds user data: %s", text)
		}
	})
}

func TestDeadlineKeepsTheWork(t *testing.T) {
	onModel(t, func(t *testing.T, w *world) {
		spec := w.rancherServer()
		spec.Client.Transport.HTTPClient.Transport.(*fake.Server).Inject(fake.Fault{Refuse: true, Times: -1})
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		result, err := openstack.DeployRancherServer(ctx, w.cloud(), spec, workflow.Options{OnFailure: workflow.Undo})
		waiting, ok := errors.AsType[*rackwright.WaitError](err)
		if !ok || !strings.Contains(waiting.Pending, "refused") || len(failureOf(t, err).Remaining) != 3 || result.URL == "" {
			t.Errorf("got %+v, %v", result, err)
		}
		w.wantState(deployedRancher...)
		spec.Client.Token = rackwright.NewSecret("token-abcde:secret")
		w.wantHealth(spec, workflow.Incomplete)
	})
}

func TestUnansweredCreateIsNeverSentAgain(t *testing.T) {
	for _, path := range []string{"/v2.0/security-groups", "/v2.0/security-group-rules", "/v2.0/floatingips", "/v2.1/servers"} {
		onModel(t, func(t *testing.T, w *world) {
			w.front.Inject(fake.Fault{Match: matching(http.MethodPost, path), Status: http.StatusBadGateway})
			err := w.tryDeploy(w.rancherServer(), workflow.Options{OnFailure: workflow.Undo})
			wantError(t, err, rackwright.ErrOutcomeUnknown)
			writes := w.writes()
			if failure := failureOf(t, err); !failure.Uncertain || len(failure.Undone) > 0 || strings.Count(fmt.Sprint(writes), "POST "+path) != 1 {
				t.Errorf("got %v after %v", err, writes)
			}
		})
	}
}

func TestReadThatFailsIsNeverGone(t *testing.T) {
	for name, test := range map[string]struct {
		status int
		body   string
		want   error
	}{
		"forbidden":       {http.StatusForbidden, "", rackwright.ErrForbidden},
		"down":            {http.StatusServiceUnavailable, "", rackwright.ErrUnavailable},
		"a proxy's 404":   {http.StatusNotFound, "", rackwright.ErrUnsupported},
		"a login page":    {http.StatusOK, "<html></html>", rackwright.ErrUnsupported},
		"an empty object": {http.StatusOK, "{}", rackwright.ErrUnsupported},
	} {
		for _, path := range []string{"/v2.0/security-groups", "/v2.0/floatingips", "/v2.1/servers"} {
			onModel(t, func(t *testing.T, w *world) {
				w.front.Inject(fake.Fault{Match: matching(http.MethodGet, path), Status: test.status, Body: test.body, Times: -1})
				result, err := openstack.ReadRancherServer(t.Context(), w.cloud(), w.rancherServer())
				if result.Health != "" || !errors.Is(err, test.want) || errors.Is(err, rackwright.ErrNotFound) {
					t.Errorf("%s at %s: got %q, %v", name, path, result.Health, err)
				}
			})
		}
	}
}
