package jujutest

import (
	"fmt"
	"time"

	"github.com/rackwright/rackwright"
)

const (
	controllerUUID = "c0000000-0000-4000-8000-000000000000"
	adminUser      = "admin"
	homeCloud      = "localhost"
	defaultRegion  = "default"
)

// world is all that the controller stores.
type world struct {
	config  Config
	juju4   bool
	facades map[string]offer

	admin       *user
	users       map[string]*user
	charms      map[string]Charm
	clouds      map[string]*cloud
	credentials map[credentialKey]*credential
	models      map[string]*model // by UUID
	modelNames  map[string]*model // by "owner/name"
	modelCount  int

	// agenda is in order of time, since every change takes equally long. It is
	// worked off when someone looks, so an idle fake runs no goroutine for it.
	agenda []change
}

type change struct {
	due   time.Time
	apply func()
}

type user struct {
	name      string
	password  rackwright.Secret
	superuser bool
}

func (u *user) manages(owner string) bool { return u.superuser || u.name == owner }

func newWorld(config Config) *world {
	w := &world{
		config: config, juju4: config.Version >= "4", charms: defaultCharms(),
		admin:       &user{name: adminUser, password: config.Password, superuser: true},
		clouds:      map[string]*cloud{},
		credentials: map[credentialKey]*credential{},
		models:      map[string]*model{}, modelNames: map[string]*model{},
	}
	if config.ClientID != "" {
		w.admin.name = config.ClientID + "@serviceaccount"
	}
	w.facades, w.users = facadesOf(w.juju4), map[string]*user{w.admin.name: w.admin}
	w.clouds[homeCloud] = newCloud("lxd", "certificate")
	w.clouds[homeCloud].HostsController = true
	w.addModel(w.admin.name, "controller", homeCloud).isController = true
	return w
}

func (w *world) isJAAS() bool { return w.config.ClientID != "" || !w.config.SessionToken.IsZero() }

// later applies a change after the settle time.
func (w *world) later(apply func()) {
	w.agenda = append(w.agenda, change{time.Now().Add(w.config.SettleTime), apply})
}

func (w *world) catchUp() {
	for len(w.agenda) > 0 && !w.agenda[0].due.After(time.Now()) {
		next := w.agenda[0]
		w.agenda = w.agenda[1:]
		next.apply()
	}
}

func (w *world) addModel(owner, name, cloudName string) *model {
	w.modelCount++
	m := &model{
		uuid: fmt.Sprintf("%08x-0000-4000-8000-000000000000", w.modelCount), name: name, owner: owner,
		cloud: cloudName, region: defaultRegion, kubernetes: w.clouds[cloudName].Type == "kubernetes", config: map[string]any{},
		applications: map[string]*application{}, machines: map[string]*machine{}, relations: map[string]*relation{},
		actions: map[string]*action{}, counters: map[string]int{},
	}
	w.models[m.uuid], w.modelNames[owner+"/"+name] = m, m
	w.clouds[cloudName].models++
	return m
}

type model struct {
	uuid, name, owner string
	cloud, region     string
	credential        credentialKey
	kubernetes        bool
	isController      bool
	dying             bool
	hasStorage        bool
	migratedTo        *hostPort
	// config holds strings, booleans and numbers.
	config map[string]any

	applications map[string]*application
	machines     map[string]*machine
	relations    map[string]*relation // by key
	actions      map[string]*action
	counters     map[string]int
}

// next returns a sequence's next number. Numbers are never used again.
func (m *model) next(sequence string) int {
	m.counters[sequence]++
	return m.counters[sequence] - 1
}

func (m *model) kind() string {
	if m.kubernetes {
		return "caas"
	}
	return "iaas"
}

func lifeOf(dying bool, alive string) string {
	if dying {
		return "dying"
	}
	return alive
}
