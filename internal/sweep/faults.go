package sweep

import (
	"fmt"
	"net/http"
	"time"

	"github.com/rackwright/rackwright/internal/fake"
)

// fault builds the fake.Fault of one kind; cancel ends the first run's context.
type fault struct {
	name       string
	writesOnly bool
	build      func(late time.Duration, cancel func()) fake.Fault
	// landsBefore, if not zero, counts the request of the second run that waits for the write.
	landsBefore int
}

var faults = []fault{
	{name: "refused", build: func(time.Duration, func()) fake.Fault { return fake.Fault{Refuse: true} }},
	// Retries hide a single refusal, so this one lasts until the run has failed.
	{name: "outage", build: func(time.Duration, func()) fake.Fault { return fake.Fault{Refuse: true, Times: -1} }},
	{name: "500", build: func(time.Duration, func()) fake.Fault { return fake.Fault{Status: http.StatusInternalServerError} }},
	{name: "reply lost", build: func(time.Duration, func()) fake.Fault { return fake.Fault{LoseReply: true} }},
	{name: "cancelled", build: func(_ time.Duration, cancel func()) fake.Fault { return fake.Fault{Before: cancel} }},
	{name: "late", writesOnly: true, build: func(late time.Duration, _ func()) fake.Fault { return fake.Fault{LandAfter: late} }},
	// The caller dies, and its write lands while the second run is under way.
	{name: "cancelled and late", writesOnly: true, build: func(late time.Duration, cancel func()) fake.Fault {
		return fake.Fault{Before: cancel, LandAfter: late}
	}},
}

// overtaken returns faults in which the caller dies, and its write lands between
// two requests of the second run, at each place in turn. They need the simulated clock.
func overtaken(requests int) (all []fault) {
	for n := 2; n <= requests; n++ {
		all = append(all, fault{name: "overtaken", writesOnly: true, landsBefore: n, build: func(_ time.Duration, cancel func()) fake.Fault {
			return fake.Fault{Before: cancel, LandAfter: time.Microsecond}
		}})
	}
	return all
}

func (f fault) String() string {
	if f.landsBefore == 0 {
		return f.name
	}
	return fmt.Sprint(f.name, " until ", f.landsBefore)
}
