package openstack_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/workflow"
	"github.com/rackwright/rackwright/workflow/openstack"
)

// seedLookalikes makes other owners' resources that resemble the deployment's.
func (w *world) seedLookalikes() {
	w.newGroup(w.name+"2", "rackwright/v1 rancher "+w.name+"2")
	w.newGroup("my-"+w.name, "like rackwright/v1 rancher "+w.name)
	w.newAddress("rackwright/v1 firewall " + w.name)
	w.newAddress(w.name)
	w.bootServer("my-"+w.name, object{"tags": []string{"rackwright"}, "metadata": object{"rackwright": "rackwright/v1 rancher my-" + w.name}})
}

func TestLookalikesAreLeftAlone(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.seedLookalikes()
		// An admin is shown this group, which has the very same name and mark.
		elsewhere := w.newUser(t).create("/v2.0/security-groups", object{"name": w.name, "description": "rackwright/v1 rancher " + w.name})
		before := w.state()
		w.deploy(w.rancherServer(), workflow.Options{Update: true, Adopt: true})
		w.wantState(slices.Concat(before, deployedRancher)...)
		must(t, w.tryRemove(workflow.Options{Adopt: true}))
		w.wantState(before...)

		demo := w.api
		w.api = w.as(t, "admin")
		must(t, w.tryRemove(workflow.Options{}))
		if w.get("/v2.0/security-groups/"+elsewhere.id()) == nil {
			t.Error("an admin's removal reached into another project")
		}
		w.api = demo
	})
}

func TestSameNameIsRefusedUntilAdopted(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		group := w.newGroup(w.name, "made by hand")
		w.newRule(group, object{"protocol": "tcp", "port_range_min": 443, "port_range_max": 443})
		id := w.bootServer(w.name, object{"security_groups": []object{{"name": group}}})
		w.update("/v2.0/floatingips/"+w.newAddress(w.name).id(), object{"port_id": w.portOf(id)})
		spec := w.rancherServer()
		spec.NoWait = true
		wantError(t, w.tryDeploy(spec, workflow.Options{}), rackwright.ErrConflict, group, id, "Options.Adopt")
		w.wantHealth(spec, workflow.Gone)
		must(t, w.tryRemove(workflow.Options{Adopt: true}))
		if _, differs := errors.AsType[*workflow.DifferenceError](w.tryDeploy(spec, workflow.Options{Adopt: true})); !differs {
			t.Error("the missing rule was passed over")
		}
		w.wantNoWrites("a refusal")

		if result := w.deploy(spec, workflow.Options{Adopt: true, Update: true}); result.Host.ID != id {
			t.Errorf("got %+v", result)
		}
		w.wantState("address [N] to N", "group N [rackwright/v1 rancher N made by hand]", "rule N: tcp 443-443 from ",
			"rule N: tcp 80-80 from 0.0.0.0/0", "server N ACTIVE [rackwright/v1 rancher N] in [N]")
		w.wantHealth(spec, workflow.Healthy)
		must(t, w.tryRemove(workflow.Options{}))
		w.wantState("address [N] to nothing")
	})
}

func TestNewerMarkIsNeverTouched(t *testing.T) {
	for name, seed := range map[string]func(w *world, mark string){
		"group":   func(w *world, mark string) { w.newGroup("renamed", mark) },
		"unread":  func(w *world, _ string) { w.newGroup(w.name, "rackwright/v17;a-new-form") },
		"address": func(w *world, mark string) { w.newAddress(mark) },
		"server":  func(w *world, mark string) { w.bootServer(w.name, object{"metadata": object{"rackwright": mark}}) },
	} {
		t.Run(name, func(t *testing.T) {
			onModel(t, func(t *testing.T, w *world) {
				seed(w, "rackwright/v2 rancher "+w.name)
				_, readErr := openstack.ReadRancherServer(t.Context(), w.cloud(), w.rancherServer())
				for _, err := range []error{readErr, w.tryDeploy(w.rancherServer(), workflow.Options{Adopt: true, Update: true}), w.tryRemove(workflow.Options{})} {
					wantError(t, err, rackwright.ErrUnsupported, "upgrade rackwright")
				}
				w.wantNoWrites("a newer mark")
			})
		})
	}
}

func TestDriftIsReportedAndRepairedOnRequest(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		spec := w.rancherServer()
		spec.NoWait = true
		result := w.deploy(spec, workflow.Options{})
		server, port := "/v2.1/servers/"+result.Host.ID, w.portOf(result.Host.ID)

		other := spec
		other.Server.Flavor, other.Server.Networks, other.Install.Version = "m1.large", []string{"isolated"}, "2.15.1"
		other.UserData = cloudinit.Script("", "#!/bin/sh\n")
		w.writes()
		err := w.tryDeploy(other, workflow.Options{Update: true})
		if refusal, ok := errors.AsType[*workflow.DifferenceError](err); !ok || len(refusal.Differences) != 4 || !workflow.NeedReplacement(refusal.Differences) {
			t.Errorf("got %v", err)
		}

		w.newRule(result.Groups[0].ID, object{"protocol": "udp"})
		w.update("/v2.0/ports/"+port, object{"security_groups": []string{}})
		w.update("/v2.0/floatingips/"+w.addresses()[0].id(), object{"port_id": nil})
		w.update(server, object{"name": w.name + "-renamed"})
		w.must(http.MethodPost, server+"/action", object{"os-stop": nil})
		w.awaitServer(result.Host.ID, "SHUTOFF")
		if read := w.wantHealth(spec, workflow.Drifted); len(read.Differences) != 4 || workflow.NeedReplacement(read.Differences) {
			t.Errorf("got %v", read.Differences)
		}
		if err := w.tryDeploy(spec, workflow.Options{}); !errors.Is(err, rackwright.ErrConflict) {
			t.Errorf("got %v", err)
		}
		w.wantNoWrites("a difference")
		w.deploy(spec, workflow.Options{Update: true})
		w.wantState(deployedRancher...)

		w.must(http.MethodDelete, server+"/tags", nil)
		w.wantHealth(spec, workflow.Healthy)
		w.must(http.MethodDelete, "/v2.0/floatingips/"+w.addresses()[0].id(), nil)
		if read := w.wantHealth(spec, workflow.Drifted); !workflow.NeedReplacement(read.Differences) {
			t.Errorf("the server's own address is lost, but got %v", read.Differences)
		}
	})
}

func TestWhatOthersUseIsNeitherTakenNorDeleted(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		spec := w.rancherServer()
		spec.NoWait = true
		group := w.deploy(spec, workflow.Options{}).Groups[0].ID
		port := w.portOf(w.bootServer(w.name+"-other", object{"security_groups": []object{{"name": group}}}))
		w.update("/v2.0/floatingips/"+w.addresses()[0].id(), object{"port_id": port})
		w.newRule(w.newGroup(w.name+"-other", ""), object{"remote_group_id": group})
		w.writes()
		wantError(t, w.tryDeploy(spec, workflow.Options{Update: true}), rackwright.ErrConflict, "is attached to port "+port)
		wantError(t, w.tryRemove(workflow.Options{}), rackwright.ErrConflict,
			"is attached to port "+port, "still used by port "+port, "a rule of security group "+w.name+"-other")
		w.wantNoWrites("a refusal")
	})
}

func TestCopyOfOurServerIsNoTwin(t *testing.T) {
	for suffix, later := range map[string]time.Duration{"-restored": 0, "": 2 * time.Hour} {
		onModel(t, func(t *testing.T, w *world) {
			w.deploy(w.rancherServer(), workflow.Options{})
			original := w.servers()[0]
			time.Sleep(later)
			w.bootServer(w.name+suffix, object{"metadata": original["metadata"], "tags": original["tags"]})
			w.writes()
			wantError(t, w.tryDeploy(w.rancherServer(), workflow.Options{Update: true}), rackwright.ErrConflict, "have the same mark")
			wantError(t, w.tryRemove(workflow.Options{}), rackwright.ErrConflict, "have the same mark")
			w.wantNoWrites("a refusal")
		})
	}
}

// Here each create lands twice, as when a dead run's request arrives just
// before the next run's.
func TestTwinsAreRemoved(t *testing.T) {
	onBoth(t, func(_ *testing.T, w *world) {
		doubling := false
		w.tamper = func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPost && r.URL.Path != "/v3/auth/tokens" && !doubling {
				body, _ := io.ReadAll(r.Body)
				earlier := r.Clone(r.Context())
				r.Body, earlier.Body = io.NopCloser(bytes.NewReader(body)), io.NopCloser(bytes.NewReader(body))
				doubling = true
				w.forward(httptest.NewRecorder(), earlier)
				doubling = false
			}
			return false
		}
		result := w.deploy(w.rancherServer(), workflow.Options{})
		w.wantState(deployedRancher...)
		if deletes := slices.DeleteFunc(w.writes(), matching(http.MethodPost, "/")); len(deletes) != 4 { // and the attachment
			w.t.Errorf("got %v from %v", deletes, result.Steps)
		}
	})
}

func TestConcurrentRunsEndWithOneOfEach(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		spec := w.rancherServer()
		spec.NoWait = true
		var runs sync.WaitGroup
		outcomes := make([]string, 3)
		for i := range outcomes {
			cloud := w.cloud()
			runs.Go(func() {
				result, err := openstack.DeployRancherServer(t.Context(), cloud, spec, workflow.Options{})
				if outcomes[i] = fmt.Sprint(result.URL, result.Host.ID); err != nil {
					t.Error(err)
				}
			})
		}
		runs.Wait()
		w.wantState(deployedRancher...)
		if len(slices.Compact(outcomes)) != 1 {
			t.Errorf("the runs disagree: %q", outcomes)
		}
	})
}

func TestListThatStartsOverShowsNoTwin(t *testing.T) {
	onModel(t, func(t *testing.T, w *world) {
		spec := w.rancherServer()
		spec.NoWait = true
		w.deploy(spec, workflow.Options{})
		doomed := w.newAddress("").id()
		w.writes()
		w.tamper = func(_ http.ResponseWriter, r *http.Request) bool {
			if r.URL.Query().Get("marker") == doomed {
				w.must(http.MethodDelete, "/v2.0/floatingips/"+doomed, nil)
			}
			r.URL.RawQuery += "&limit=1"
			return false
		}
		w.deploy(spec, workflow.Options{})
		if w.wantNoWrites("a rerun"); w.get("/v2.0/floatingips/"+doomed) != nil {
			t.Error("the marker was never deleted")
		}
	})
}

// Of two runs that attach the same address at once, Neutron may tell one that the port is taken.
func TestLosingTheRaceToAttachIsNoFailure(t *testing.T) {
	onModel(t, func(_ *testing.T, w *world) {
		w.tamper = func(out http.ResponseWriter, r *http.Request) bool {
			if r.Method != http.MethodPut {
				return false
			}
			w.tamper = nil
			w.forward(httptest.NewRecorder(), r)
			http.Error(out, `{"NeutronError":{"type":"FloatingIPPortAlreadyAssociated"}}`, http.StatusConflict)
			return true
		}
		w.deploy(w.rancherServer(), workflow.Options{})
		w.wantState(deployedRancher...)
	})
}

func TestPortThatGoesMidSurveyIsNotSomeoneElses(t *testing.T) {
	onModel(t, func(t *testing.T, w *world) {
		id := w.deploy(w.rancherServer(), workflow.Options{}).Host.ID
		w.must(http.MethodDelete, "/v2.1/servers/"+id, nil)
		w.tamper = func(_ http.ResponseWriter, r *http.Request) bool {
			if r.URL.Query().Get("device_id") == id {
				w.awaitServer(id, "")
			}
			return false
		}
		must(t, w.tryRemove(workflow.Options{}))
		w.wantState()
	})
}
