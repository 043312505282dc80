package maas

import (
	"context"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/share"
	"github.com/rackwright/rackwright/internal/wait"
)

// Event types, which MAAS identifies only by their display text.
const (
	eventDeploying      = "Deploying"
	eventUserDataFailed = "Node post-installation failure"
)

// CheckUserData returns [rackwright.ErrFailed] if cloud-init has reported a
// failure since the machine's latest deployment began. MAAS leaves such a
// machine Deployed. It records no success, so nil means only "no failure yet".
// Concurrent calls share requests.
func (s *MachineService) CheckUserData(ctx context.Context, systemID string) error {
	op := "check the user data of machine " + systemID
	if err := checkWatchable(systemID, op); err != nil {
		return err
	}
	report, err := s.userDataChecks.Get(ctx, systemID, s.bootReports)
	if err == nil && !report.exists {
		_, err = s.Get(ctx, systemID)
	}
	if err != nil {
		return share.WithKind(system, op, err)
	}
	return s.userDataError(systemID, report.failures)
}

// WatchUserData blocks until [MachineService.CheckUserData] would report a
// failure, and returns it. It never returns nil: run it beside the wait for
// whatever the user data should bring about, and cancel ctx when that ends.
// Concurrent watches share one poll, which returns no machine records.
func (s *MachineService) WatchUserData(ctx context.Context, systemID string) error {
	if err := checkWatchable(systemID, "watch user data"); err != nil {
		return err
	}
	goal := wait.Goal{For: "a report from cloud-init on machine " + systemID}
	return s.userDataPoll.Wait(ctx, &userDataWatch{systemID: systemID}, goal, func(failures []Event) (wait.State, error) {
		return wait.State{}, s.userDataError(systemID, failures)
	})
}

func (s *MachineService) userDataError(systemID string, failures []Event) error {
	if len(failures) == 0 {
		return nil
	}
	return failure(rackwright.ErrFailed, "run the user data of machine "+systemID,
		"cloud-init reported a failure; see /var/log/cloud-init-output.log on %s (events: %s)",
		failures[0].Hostname, s.client.http.Redact(describeEvents(failures)))
}

// bootReport holds the failures since a machine's latest deployment began, newest first.
type bootReport struct {
	exists   bool
	failures []Event
}

func (s *MachineService) bootReports(ctx context.Context, systemIDs []string) (map[string]bootReport, error) {
	const mostShown = 8
	reports := make(map[string]bootReport, len(systemIDs))
	err := s.client.Events.rewind(ctx, systemIDs, LevelInfo, func(event Event) bool {
		report := reports[event.SystemID]
		if report.exists = true; event.Type == eventUserDataFailed {
			report.failures = append(report.failures, event)
		}
		reports[event.SystemID] = report
		return event.Type == eventDeploying || len(report.failures) == mostShown
	})
	return reports, err
}

// userDataWatch is one watch. Only the poll's goroutine touches it.
type userDataWatch struct {
	systemID string
	// cleared is the newest error event known not to be a failure of this deployment.
	cleared int
}

// pollUserData reads error events only, which are few, and looks at a machine's
// full log just when one of them is a failure that it has not judged yet.
func (s *MachineService) pollUserData(ctx context.Context, watches []*userDataWatch) (map[*userDataWatch][]Event, error) {
	var ids, suspects []string
	cleared, newest := map[string]int{}, map[string]int{}
	for _, w := range watches {
		if known, ok := cleared[w.systemID]; !ok || w.cleared < known {
			cleared[w.systemID] = w.cleared
		}
		ids = append(ids, w.systemID)
	}
	err := s.client.Events.rewind(ctx, ids, LevelError, func(event Event) bool {
		newest[event.SystemID] = max(newest[event.SystemID], event.ID)
		if event.ID > cleared[event.SystemID] && event.Type == eventUserDataFailed {
			suspects = append(suspects, event.SystemID)
			return true
		}
		return event.ID <= cleared[event.SystemID]
	})
	if err != nil {
		return nil, err
	}
	reports, err := s.bootReports(ctx, suspects)
	if err != nil {
		return nil, err
	}
	news := make(map[*userDataWatch][]Event, len(watches))
	for _, w := range watches {
		if news[w] = reports[w.systemID].failures; len(news[w]) == 0 {
			w.cleared = newest[w.systemID]
		}
	}
	return news, nil
}
