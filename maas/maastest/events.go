package maastest

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

type event struct {
	id                       int
	machine                  *machine
	level, kind, description string
	created                  time.Time
}

var levels = []string{"DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL", "AUDIT"}

func (r *region) log(m *machine, level, kind, description string) {
	m.events = append(m.events, event{r.nextID("event"), m, level, kind, description, time.Now()})
}

// statusMessage is the text of the latest event above DEBUG.
func (m *machine) statusMessage() string {
	for _, e := range slices.Backward(m.events) {
		if e.level != "DEBUG" && e.description != "" {
			return e.kind + " - " + e.description
		} else if e.level != "DEBUG" {
			return e.kind
		}
	}
	return ""
}

type wireEvent struct {
	Username    string `json:"username"`
	Node        string `json:"node"`
	Hostname    string `json:"hostname"`
	ID          int    `json:"id"`
	Level       string `json:"level"`
	Created     string `json:"created"`
	Type        string `json:"type"`
	Description string `json:"description"`
}

type wireEvents struct {
	Count  int         `json:"count"`
	Events []wireEvent `json:"events"`
	Next   string      `json:"next_uri"`
	Prev   string      `json:"prev_uri"`
}

func (r *region) queryEvents(c *call) (any, error) {
	limit := max(1, number(cmp.Or(c.query.Get("limit"), "100")))
	level := cmp.Or(c.query.Get("level"), "INFO")
	switch {
	case limit > 1000:
		return nil, refuse(http.StatusBadRequest, "Requested number of events %d is greater than limit: 1000", limit)
	case !slices.Contains(levels, level):
		return nil, refuse(http.StatusBadRequest, "Unrecognised log level: %s", level)
	case c.query.Has("after") && c.query.Has("before"):
		return nil, refuse(http.StatusBadRequest, "There is undetermined behaviour when both `after` and `before` are specified.")
	}
	events, err := r.eventsFor(c, levels[slices.Index(levels, level):])
	if c.query.Has("after") {
		events = events[max(0, len(events)-limit):]
	}
	events = events[:min(len(events), limit)]

	c.query.Del("after") // so an empty page drops the cursor, as in MAAS
	c.query.Del("before")
	link := uri("events/?op=query&%s", c.query.Encode())
	page := wireEvents{Count: len(events), Next: link, Prev: link, Events: mapSlice(events, func(e event) wireEvent {
		return wireEvent{"unknown", e.machine.id, e.machine.hostname, e.id, e.level, e.created.UTC().Format("Mon, 02 Jan. 2006 15:04:05"), e.kind, e.description}
	})}
	if len(events) > 0 {
		page.Next += "&after=" + strconv.Itoa(events[0].id)
		page.Prev += "&before=" + strconv.Itoa(events[len(events)-1].id)
	}
	return page, err
}

// eventsFor returns the matching events, newest first. Unknown filters are ignored.
func (r *region) eventsFor(c *call, wantedLevels []string) ([]event, error) {
	filters := url.Values{}
	maps.Copy(filters, c.query)
	maps.DeleteFunc(filters, func(name string, _ []string) bool {
		return !oneOf(name, "id", "hostname", "mac_address", "zone", "agent_name")
	})
	if filters.Has("zone") && !r.zones.has(filters.Get("zone")) {
		return nil, nil
	}
	machines, err := r.matching(c.user, filters, listConstraints)
	after, before := number(c.query.Get("after")), number(c.query.Get("before"))
	var events []event
	for _, m := range machines {
		for _, e := range m.events {
			if e.id > after && (before == 0 || e.id < before) && slices.Contains(wantedLevels, e.level) {
				events = append(events, e)
			}
		}
	}
	slices.SortFunc(events, func(a, b event) int { return cmp.Compare(b.id, a.id) })
	return events, err
}

// number is 0 for text that is not one.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}
