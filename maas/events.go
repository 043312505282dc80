package maas

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/rackwright/rackwright/internal/input"
)

// EventService reads the log of what happened to machines. A deleted machine's
// events cannot be read.
type EventService struct{ client *Client }

// EventLevel is how grave an event is.
type EventLevel string

// The event levels, from the least grave up. LevelAudit stands apart: as a
// filter, it yields audit events only.
const (
	LevelDebug    EventLevel = "DEBUG"
	LevelInfo     EventLevel = "INFO"
	LevelWarning  EventLevel = "WARNING"
	LevelError    EventLevel = "ERROR"
	LevelCritical EventLevel = "CRITICAL"
	LevelAudit    EventLevel = "AUDIT"
)

// Event is one entry of the log.
type Event struct {
	// ID grows with each event.
	ID       int
	SystemID string
	Hostname string
	User     string
	Level    EventLevel
	// Type is display text, such as "Deploying".
	Type        string
	Description string
	// Time is the region's clock, read as UTC because MAAS gives no zone.
	Time time.Time
}

// String gives the type and the description.
func (e Event) String() string {
	if e.Description == "" {
		return e.Type
	}
	return e.Type + " - " + e.Description
}

// EventFilter narrows the log on the server.
type EventFilter struct {
	// SystemIDs, Hostnames and MACs together can name some hundreds of machines.
	// One that is empty but not nil matches nothing.
	SystemIDs []string
	Hostnames []string
	MACs      []string
	Zone      string
	AgentName string
	// Level is the least grave level to include. The default is LevelInfo.
	Level EventLevel
	// After yields only events that have a greater ID, and oldest first.
	After int
	// Limit ends the list after this many events. Zero is no limit.
	Limit int
}

const maxEventPage = 1000

// List yields events, newest first unless the filter has After, fetching pages as needed.
func (s *EventService) List(ctx context.Context, filter EventFilter) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		p, err := filter.params()
		if err == nil && !anyEmptied(filter.SystemIDs, filter.Hostnames, filter.MACs) {
			err = s.walk(ctx, p, filter, func(event Event) bool { return yield(event, nil) })
		}
		if err != nil {
			yield(Event{}, err)
		}
	}
}

func (f EventFilter) params() (params, error) {
	var problems input.Problems
	checkNotBlank(&problems, "SystemIDs", f.SystemIDs...)
	checkNotBlank(&problems, "Hostnames", f.Hostnames...)
	checkChoice(&problems, "Level", f.Level, LevelDebug, LevelInfo, LevelWarning, LevelError, LevelCritical, LevelAudit)
	checkNotNegative(&problems, "After", f.After)
	checkNotNegative(&problems, "Limit", f.Limit)
	p := params{}.text("id", f.SystemIDs...).text("hostname", f.Hostnames...).macs("mac_address", &problems, "MACs", f.MACs...).
		text("zone", f.Zone).text("agent_name", f.AgentName).text("level", string(f.Level))
	return p, problems.Err(system, "list events")
}

// walk keeps its own cursor, since MAAS's links drop it on an empty page.
func (s *EventService) walk(ctx context.Context, p params, filter EventFilter, yield func(Event) bool) error {
	direction, cursor := "before", 0
	if filter.After > 0 {
		direction, cursor = "after", filter.After
	}
	for count := 0; filter.Limit == 0 || count < filter.Limit; {
		size := maxEventPage
		if filter.Limit > 0 {
			size = min(size, filter.Limit-count)
		}
		events, err := s.page(ctx, maps.Clone(p).number(direction, cursor).number("limit", size))
		if filter.After > 0 {
			slices.Reverse(events)
		}
		for _, event := range events {
			if !yield(event) {
				return nil
			}
		}
		if len(events) < size || events[len(events)-1].ID == cursor {
			return err
		}
		count, cursor = count+len(events), events[len(events)-1].ID
	}
	return nil
}

type eventPage struct {
	Events []struct {
		ID          int        `json:"id"`
		Node        string     `json:"node"`
		Hostname    string     `json:"hostname"`
		Username    string     `json:"username"`
		Level       EventLevel `json:"level"`
		Type        string     `json:"type"`
		Description string     `json:"description"`
		Created     string     `json:"created"`
	} `json:"events"`
}

func (s *EventService) page(ctx context.Context, p params) ([]Event, error) {
	page, err := fetch[eventPage](ctx, s.client, get("list events", "events").op("query").with(p))
	events := make([]Event, len(page.Events))
	for i, e := range page.Events {
		created, _ := time.Parse("Mon, 02 Jan. 2006 15:04:05", e.Created) // another locale costs the time, not the event
		events[i] = Event{e.ID, e.Node, e.Hostname, e.Username, e.Level, e.Type, e.Description, created}
	}
	return events, err
}

// rewind shows each machine's events to visit, newest first, until visit says
// that it has seen enough of that machine. Each page leaves out the machines
// that are done, so a busy one cannot hide a quiet one.
func (s *EventService) rewind(ctx context.Context, systemIDs []string, level EventLevel, visit func(Event) (enough bool)) error {
	done := map[string]bool{}
	for _, chunk := range (params{"id": slices.Compact(slices.Sorted(slices.Values(systemIDs)))}).split("id") {
		for ids, before := chunk["id"], 0; len(ids) > 0; {
			events, err := s.page(ctx, params{"id": ids}.text("level", string(level)).number("before", before).number("limit", maxEventPage))
			if err != nil {
				return err
			}
			for _, event := range events {
				done[event.SystemID] = done[event.SystemID] || visit(event)
			}
			if len(events) < maxEventPage || events[len(events)-1].ID == before {
				break
			}
			before = events[len(events)-1].ID
			ids = slices.DeleteFunc(ids, func(id string) bool { return done[id] })
		}
	}
	return nil
}
