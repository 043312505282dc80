package maas

import (
	"fmt"
	"strings"

	"github.com/rackwright/rackwright/internal/input"
)

// Status is where a machine stands in its life cycle. A number that this
// package does not know is kept as it is.
type Status int

// The statuses, with MAAS's own numbers.
const (
	StatusNew Status = iota
	StatusCommissioning
	StatusFailedCommissioning
	StatusMissing
	StatusReady
	StatusReserved
	StatusDeployed
	StatusRetired
	StatusBroken
	StatusDeploying
	StatusAllocated
	StatusFailedDeployment
	StatusReleasing
	StatusFailedReleasing
	StatusDiskErasing
	StatusFailedDiskErasing
	StatusRescueMode
	StatusEnteringRescueMode
	StatusFailedEnteringRescueMode
	StatusExitingRescueMode
	StatusFailedExitingRescueMode
	StatusTesting
	StatusFailedTesting
)

// statuses holds the name that MAAS shows and the label that its filters take.
var statuses = [...]struct{ name, label string }{
	StatusNew:                      {"New", "new"},
	StatusCommissioning:            {"Commissioning", "commissioning"},
	StatusFailedCommissioning:      {"Failed commissioning", "failed_commissioning"},
	StatusMissing:                  {"Missing", "missing"},
	StatusReady:                    {"Ready", "ready"},
	StatusReserved:                 {"Reserved", "reserved"},
	StatusDeployed:                 {"Deployed", "deployed"},
	StatusRetired:                  {"Retired", "retired"},
	StatusBroken:                   {"Broken", "broken"},
	StatusDeploying:                {"Deploying", "deploying"},
	StatusAllocated:                {"Allocated", "allocated"},
	StatusFailedDeployment:         {"Failed deployment", "failed_deployment"},
	StatusReleasing:                {"Releasing", "releasing"},
	StatusFailedReleasing:          {"Releasing failed", "failed_releasing"},
	StatusDiskErasing:              {"Disk erasing", "disk_erasing"},
	StatusFailedDiskErasing:        {"Failed disk erasing", "failed_disk_erasing"},
	StatusRescueMode:               {"Rescue mode", "rescue_mode"},
	StatusEnteringRescueMode:       {"Entering rescue mode", "entering_rescue_mode"},
	StatusFailedEnteringRescueMode: {"Failed to enter rescue mode", "failed_entering_rescue_mode"},
	StatusExitingRescueMode:        {"Exiting rescue mode", "exiting_rescue_mode"},
	StatusFailedExitingRescueMode:  {"Failed to exit rescue mode", "failed_exiting_rescue_mode"},
	StatusTesting:                  {"Testing", "testing"},
	StatusFailedTesting:            {"Failed testing", "failed_testing"},
}

// ParseStatus reads a status as MAAS shows it ("Failed deployment") or as its
// filters spell it ("failed_deployment"), in any letter case.
func ParseStatus(text string) (Status, error) {
	word := strings.ReplaceAll(input.Value(text), "-", "_")
	labels := make([]string, len(statuses))
	for status, s := range statuses {
		if strings.EqualFold(word, s.name) || strings.EqualFold(word, s.label) {
			return Status(status), nil
		}
		labels[status] = s.label
	}
	return 0, invalid("parse status", "%q is not a machine status%s", text, input.DidYouMean(word, labels))
}

// String returns the name that MAAS shows.
func (s Status) String() string {
	if !s.known() {
		return fmt.Sprintf("status %d", int(s))
	}
	return statuses[s].name
}

// Failed reports whether the status is a failure, which lasts until someone acts.
func (s Status) Failed() bool {
	return s == StatusBroken || s.known() && strings.HasPrefix(statuses[s].label, "failed_")
}

func (s Status) known() bool { return s >= 0 && int(s) < len(statuses) }
