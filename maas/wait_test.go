package maas_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
)

func TestWaitDeployedStopsOnEveryOtherStatus(t *testing.T) {
	for status := maas.StatusNew; status <= maas.StatusFailedTesting; status++ {
		kind := rackwright.ErrConflict
		switch {
		case status == maas.StatusDeploying:
			continue
		case status == maas.StatusDeployed:
			kind = nil
		case status.Failed() || status == maas.StatusAllocated:
			kind = rackwright.ErrFailed
		}
		onSite(t, maastest.Config{}, func(t *testing.T, s site) {
			id, began := s.deploying(maastest.MachineSpec{}), time.Now()
			time.AfterFunc(poll+time.Second, func() { s.SetStatus(id, status) })
			machine, err := s.machines().WaitDeployed(t.Context(), id, maas.WaitOptions{})
			wantError(t, err, kind)
			equal(t, machine.Status, status)
			equal(t, time.Since(began), 2*poll)
		})
	}
}

func TestFailuresComeWithTheReasonAndEvents(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		ctx, m := t.Context(), s.machines()
		id := s.AddMachine(maastest.MachineSpec{Hostname: "bad1"})
		s.FailCommissioning("bad*", "no PXE reply")
		must(m.Commission(ctx, id, maas.CommissionOptions{}))
		wantError(t, errOf(m.WaitReady(ctx, id, maas.WaitOptions{})), rackwright.ErrFailed, "bad1 is Failed commissioning", "no PXE reply")

		s.FailCommissioning("bad*", "")
		must(m.Commission(ctx, id, maas.CommissionOptions{}))
		must(m.WaitReady(ctx, id, maas.WaitOptions{}))

		s.FailDeployment(id, "curtin failed")
		must(m.Deploy(ctx, id, maas.DeployOptions{}))
		wantError(t, errOf(m.WaitDeployed(ctx, id, maas.WaitOptions{})), rackwright.ErrFailed, "(recent events: Deploying; Marking node failed - curtin failed)")

		s.FailRelease(id, "disk is frozen")
		must(m.Release(ctx, id, maas.ReleaseOptions{Erase: true}))
		wantError(t, m.WaitReleased(ctx, id, maas.WaitOptions{}), rackwright.ErrFailed, "Failed disk erasing", "disk is frozen")
	})
}

func TestWaitRidesOutFaultsAndExplainsItsDeadline(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		id := s.deploying(maastest.MachineSpec{PowerType: maas.PowerTypeManual})
		s.Inject(maastest.Fault{Skip: 3, Times: 12, Status: 502})
		s.Inject(maastest.Fault{Skip: 5, Status: 500})
		var progress []string
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err := s.machines().WaitDeployed(ctx, id, maas.WaitOptions{Progress: func(pending string) { progress = append(progress, pending) }})
		wantError(t, err, context.DeadlineExceeded, "to be Deployed", "still pending: MAAS is deploying it; latest event: Deploying")
		equal(t, strings.Contains(fmt.Sprint(progress), "the last poll failed"), true)

		equal(t, s.SwitchOn(id), true)
		equal(t, len(must(s.machines().WaitDeployed(t.Context(), id, maas.WaitOptions{})).Addresses), 1)

		s.Inject(maastest.Fault{Status: 401})
		wantError(t, errOf(s.machines().WaitDeployed(t.Context(), id, maas.WaitOptions{})), rackwright.ErrUnauthorized)
	})
}

func TestWaitNoticesADeletedMachine(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		began := time.Now()
		wantError(t, errOf(s.machines().WaitReady(t.Context(), "nosuch", maas.WaitOptions{})), rackwright.ErrNotFound)
		equal(t, time.Since(began), 0)

		// A machine that fills whole pages of events must not hide the quiet ones.
		quiet, doomed, noisy := s.deploying(maastest.MachineSpec{}), s.deploying(maastest.MachineSpec{}), s.deploying(maastest.MachineSpec{})
		for range 1100 {
			s.ReportUserDataFailure(noisy, "noise")
		}
		s.ClearRequests()
		var group sync.WaitGroup
		for _, id := range []string{quiet, noisy} {
			group.Go(func() { must(s.machines().WaitDeployed(t.Context(), id, maas.WaitOptions{})) })
		}
		time.AfterFunc(15*poll, func() { s.RemoveMachine(doomed) })
		wantError(t, errOf(s.machines().WaitDeployed(t.Context(), doomed, maas.WaitOptions{})), rackwright.ErrNotFound)
		if took := time.Since(began); took > 26*poll {
			t.Errorf("noticed after %v", took)
		}
		group.Wait()
		equal(t, s.RecordsReturned(), 2)
	})
}

func TestWaitReleased(t *testing.T) {
	for name, meanwhile := range map[string]func(site, string){
		"becomes Ready":       func(site, string) {},
		"is deleted":          func(s site, id string) { s.RemoveMachine(id) },
		"is taken, unseen":    func(s site, id string) { s.SetStatus(id, maas.StatusReady); s.SetStatus(id, maas.StatusDeploying) },
		"is taken by oneself": func(s site, id string) { s.SetStatus(id, maas.StatusAllocated) },
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, maastest.Config{}, func(t *testing.T, s site) {
				id, alice := s.AddMachine(maastest.MachineSpec{Status: maas.StatusDeployed, Owner: "alice"}), s.as("alice").Machines
				equal(t, must(alice.Release(t.Context(), id, maas.ReleaseOptions{})).Status, maas.StatusReleasing)
				began := time.Now()
				time.AfterFunc(time.Second, func() { meanwhile(s, id) })
				wantError(t, alice.WaitReleased(t.Context(), id, maas.WaitOptions{}), nil)
				equal(t, time.Since(began) >= poll, true)
			})
		})
	}
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		s.Inject(maastest.Fault{Status: 403, Times: -1})
		wantError(t, s.machines().WaitReleased(t.Context(), "abc123", maas.WaitOptions{}), rackwright.ErrForbidden)
	})
}

// If the power-off fails, MAAS restores the status, but not the series or the agent name.
func TestWaitReleasedTellsAFallBackFromANewDeployment(t *testing.T) {
	for _, status := range []maas.Status{maas.StatusDeploying, maas.StatusDeployed, maas.StatusFailedDeployment} {
		for series, kind := range map[string]error{"": rackwright.ErrFailed, "noble": nil} {
			client, mock := mocked()
			mock.RegisterNoResponder(httpmock.NewStringResponder(http.StatusOK,
				fmt.Sprintf(`[{"system_id":"a","owner":"admin","status":%d,"distro_series":%q}]`, status, series)))
			wantError(t, client.Machines.WaitReleased(t.Context(), "a", maas.WaitOptions{}), kind)
		}
	}
}

func TestWaitSitsThroughAnUnknownStatus(t *testing.T) {
	client, mock := mocked()
	status := func(n int) httpmock.Responder {
		return httpmock.NewStringResponder(http.StatusOK, fmt.Sprintf(`[{"system_id":"a","status":%d}]`, n))
	}
	mock.RegisterNoResponder(status(40).Then(status(6)))
	equal(t, must(client.Machines.WaitDeployed(t.Context(), "a", maas.WaitOptions{})).Status, maas.StatusDeployed)
}

func TestWaitOnAMAASWithoutNotStatus(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		usesIt := func(r maastest.Request) bool { return r.Query.Has("not_status") }
		s.Inject(maastest.Fault{Match: usesIt, Times: -1, Status: 400, Body: `{"not_status": ["No such constraint."]}`})
		equal(t, must(s.machines().WaitDeployed(t.Context(), s.deploying(maastest.MachineSpec{}), maas.WaitOptions{})).Status, maas.StatusDeployed)
		equal(t, s.count(usesIt), 1)
	})
}

func TestWaitsShareOnePoll(t *testing.T) {
	for _, c := range []struct{ machines, mostRequests int }{{200, 70}, {650, 150}} {
		onSite(t, maastest.Config{}, func(t *testing.T, s site) {
			var ids []string
			for range c.machines {
				ids = append(ids, s.deploying(maastest.MachineSpec{}))
			}
			s.ClearRequests()
			var group sync.WaitGroup
			for _, id := range ids {
				group.Go(func() { must(s.machines().WaitDeployed(t.Context(), id, maas.WaitOptions{})) })
			}
			group.Wait()
			equal(t, s.RecordsReturned(), c.machines)
			if requests := len(s.Requests()); requests > c.mostRequests {
				t.Errorf("%d machines took %d requests", c.machines, requests)
			}
		})
	}
}
