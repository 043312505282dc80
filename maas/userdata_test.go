package maas_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
)

func TestUserDataFailureCountsForItsOwnDeploymentOnly(t *testing.T) {
	onBoot := func(hostname string, userData []byte) error {
		if string(userData) != "good\xff\xfe" {
			return errors.New(hostname + " ran a bad script")
		}
		return nil
	}
	onSite(t, maastest.Config{OnBoot: onBoot}, func(t *testing.T, s site) {
		m, id := s.machines(), s.AddMachine(maastest.MachineSpec{Hostname: "web1"})
		deployAndWatch := func(userData string) error {
			must(m.Deploy(t.Context(), id, maas.DeployOptions{UserData: rackwright.NewSecret(userData)}))
			ctx, cancel := context.WithTimeout(t.Context(), 2*deployTime)
			defer cancel()
			return m.WatchUserData(ctx, id)
		}
		wantError(t, deployAndWatch("bad"), rackwright.ErrFailed, "web1 ran a bad script", "cloud-init-output.log")
		wantError(t, m.CheckUserData(t.Context(), id), rackwright.ErrFailed, "modules for final")
		equal(t, s.state(id).Status, maas.StatusDeployed)

		must(m.Release(t.Context(), id, maas.ReleaseOptions{}))
		must(m.WaitReady(t.Context(), id, maas.WaitOptions{}))
		s.ClearRequests()
		wantError(t, deployAndWatch("good\xff\xfe"), context.DeadlineExceeded)
		if requests := len(s.Requests()); requests > 123 {
			t.Errorf("%d requests in 120 polls: the old failure is judged again and again", requests)
		}
		wantError(t, m.CheckUserData(t.Context(), id), nil)
		wantError(t, m.CheckUserData(t.Context(), "nosuch"), rackwright.ErrNotFound)
	})
}

func TestUserDataWatchesAndChecksAreShared(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		ids := make([]string, 200)
		for i := range ids {
			ids[i] = s.AddMachine(maastest.MachineSpec{Status: maas.StatusDeployed})
		}
		time.AfterFunc(5*poll, func() { s.ReportUserDataFailure(ids[7], "exit 1") })
		s.Inject(maastest.Fault{Delay: time.Second, Times: -1})
		ctx, cancel := context.WithTimeout(t.Context(), 10*poll)
		defer cancel()

		for _, look := range []func(context.Context, string) error{s.machines().WatchUserData, s.machines().CheckUserData} {
			errs := make([]error, len(ids))
			var group sync.WaitGroup
			for i, id := range ids {
				group.Go(func() { errs[i] = look(ctx, id) })
			}
			group.Wait()
			for i, err := range errs {
				equal(t, errors.Is(err, rackwright.ErrFailed), i == 7)
			}
			ctx = t.Context()
		}
		synctest.Wait()
		equal(t, s.RecordsReturned(), 0)
		if requests := len(s.Requests()); requests > 14 {
			t.Errorf("%d requests", requests)
		}
	})
}
