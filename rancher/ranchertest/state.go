package ranchertest

import (
	"cmp"
	"container/heap"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rackwright/rackwright"
)

type phase int

const (
	stopped phase = iota
	starting
	listening // answers, but has no administrator yet
	running
)

// state is all that the server knows. Its work is a queue of events, which
// whoever takes the lock runs up to the present.
type state struct {
	config      Config
	release     []int // of Rancher: major, minor, patch
	ca          string
	seededToken rackwright.Secret

	mu     sync.Mutex
	now    time.Time
	events eventQueue
	serial int

	phase       phase
	password    string
	settings    map[string]*setting
	tokens      map[string]*token
	kubeconfigs int

	clusters    map[string]*cluster
	clusterByID map[string]*cluster
	machines    map[string]*machine
	quirks      map[string]*quirks // by node name
	mostLeaving map[string]int     // by cluster name
	made        map[string]int     // how many things of each kind and name there have been
}

// quirks are how a test wants nodes of one name to misbehave.
type quirks struct {
	failure   string
	notReady  bool
	drainHung bool
}

func newState(config Config, ca string) *state {
	s := &state{
		config: config, release: make([]int, 3), ca: ca, phase: running, password: config.BootstrapPassword.Reveal(),
		tokens: map[string]*token{}, clusters: map[string]*cluster{}, clusterByID: map[string]*cluster{},
		machines: map[string]*machine{}, quirks: map[string]*quirks{}, mostLeaving: map[string]int{}, made: map[string]int{},
	}
	if n, _ := fmt.Sscanf(strings.TrimPrefix(config.Version, "v"), "%d.%d.%d", &s.release[0], &s.release[1], &s.release[2]); n < 2 {
		must(fmt.Errorf(`the version %q is not like "v2.15.0"`, config.Version))
	}
	if config.Stopped {
		s.phase = stopped
	}
	s.now = time.Now()
	s.settings = s.defaultSettings()
	if config.BootstrapPassword.IsZero() {
		s.seededToken = rackwright.NewSecret(s.mint("ranchertest", 0, false).bearer())
	}
	return s
}

func (s *state) atLeast(minor, patch int) bool {
	return slices.Compare(s.release, []int{2, minor, patch}) >= 0
}

// lock also brings the state up to date.
func (s *state) lock() (unlock func()) {
	s.mu.Lock()
	now := time.Now()
	for len(s.events) > 0 && !s.events[0].at.After(now) {
		next := heap.Pop(&s.events).(event)
		s.now = next.at
		next.run()
	}
	s.now = now
	return s.mu.Unlock
}

func (s *state) after(d time.Duration, run func()) {
	s.serial++
	heap.Push(&s.events, event{s.now.Add(d), s.serial, run})
}

func (s *state) nextVersion() string {
	s.serial++
	return strconv.Itoa(s.serial)
}

// unique returns 64 hex digits that differ on each call, yet repeat from run to run.
func (s *state) unique(kind, name string) string {
	key := kind + "/" + name
	s.made[key]++
	return sha256Hex(fmt.Sprint(key, "/", s.made[key]))
}

func (s *state) newUID(kind, name string) string {
	h := s.unique(kind, name)
	return strings.Join([]string{h[:8], h[8:12], h[12:16], h[16:20], h[20:32]}, "-")
}

func (s *state) quirksOf(nodeName string) *quirks {
	if s.quirks[nodeName] == nil {
		s.quirks[nodeName] = &quirks{}
	}
	return s.quirks[nodeName]
}

func sha256Hex(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func sortedValues[V any](m map[string]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

type event struct {
	at     time.Time
	serial int
	run    func()
}

type eventQueue []event

func (q eventQueue) Len() int      { return len(q) }
func (q eventQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q eventQueue) Less(i, j int) bool {
	return cmp.Or(q[i].at.Compare(q[j].at), q[i].serial-q[j].serial) < 0
}
func (q *eventQueue) Push(e any) { *q = append(*q, e.(event)) }
func (q *eventQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
