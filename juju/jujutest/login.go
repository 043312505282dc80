package jujutest

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

type hostPort struct {
	Value string `json:"value"`
	Type  string `json:"type"`
	Scope string `json:"scope"`
	Port  int    `json:"port"`
}

type facadeVersions struct {
	Name     string `json:"name"`
	Versions []int  `json:"versions"`
}

type userInfo struct {
	DisplayName      string `json:"display-name"`
	Identity         string `json:"identity"`
	ControllerAccess string `json:"controller-access"`
	ModelAccess      string `json:"model-access"`
}

type loginResult struct {
	Servers         [][]hostPort     `json:"servers,omitempty"`
	ControllerTag   string           `json:"controller-tag,omitempty"`
	ModelTag        string           `json:"model-tag,omitempty"`
	ServerVersion   string           `json:"server-version,omitempty"`
	Facades         []facadeVersions `json:"facades,omitempty"`
	User            *userInfo        `json:"user-info,omitempty"`
	Discharge       *none            `json:"discharge-required,omitempty"`
	BakeryDischarge *none            `json:"bakery-discharge-required,omitempty"`
	DischargeReason string           `json:"discharge-required-error,omitempty"`
}

func (c *call) login(params struct {
	Tag      string `json:"auth-tag"`
	Password string `json:"credentials"`
}) (loginResult, *Error) {
	if c.isJAAS() {
		return loginResult{}, errorf("not supported", "JIMM does not support login from old clients")
	}
	name := strings.TrimSuffix(strings.TrimPrefix(params.Tag, "user-"), "@local")
	if params.Password == "" || strings.Contains(name, "@") {
		return loginResult{Discharge: &none{}, BakeryDischarge: &none{}, DischargeReason: "cannot get discharge"}, nil
	}
	u := c.users[name]
	if u == nil || u.password.Reveal() != params.Password || !strings.HasPrefix(params.Tag, "user-") {
		return loginResult{}, errorf("unauthorized access", "invalid entity name or password")
	}
	return c.admitUser(u)
}

func (c *call) loginAsClient(params struct {
	ID     string `json:"client-id"`
	Secret string `json:"client-secret"`
}) (loginResult, *Error) {
	good := params.ID != "" && params.ID == c.config.ClientID && params.Secret == c.config.ClientSecret.Reveal()
	return c.loginToJAAS(good, errorf("unauthorized access", "invalid client credentials"))
}

func (c *call) loginWithSession(params struct {
	Token string `json:"session-token"`
}) (loginResult, *Error) {
	good := params.Token != "" && params.Token == c.config.SessionToken.Reveal()
	return c.loginToJAAS(good, errorf("session token invalid", "JIMM session token expired"))
}

func (c *call) loginToJAAS(good bool, refusal *Error) (loginResult, *Error) {
	switch {
	case !c.isJAAS() || c.version != 4:
		return loginResult{}, errorf("not supported", "this version of Juju does not support login from old clients")
	case !good:
		return loginResult{}, refusal
	}
	return c.admitUser(c.admin)
}

func (c *call) admitUser(u *user) (loginResult, *Error) {
	result := loginResult{
		ControllerTag: "controller-" + controllerUUID, ServerVersion: c.config.Version,
		Servers: [][]hostPort{{{"controller-service.controller-jujutest.svc.cluster.local", "hostname", "local-cloud", 17070}}},
		User:    &userInfo{Identity: "user-" + u.name, ControllerAccess: "login"},
	}
	if u.superuser {
		result.User.ControllerAccess = "superuser"
	}
	if c.model != nil {
		if c.model.migratedTo != nil {
			info, _ := json.Marshal(map[string][][]hostPort{"servers": {{*c.model.migratedTo}}})
			return loginResult{}, &Error{Code: "redirection required", Message: "redirection to alternative server required", Info: info}
		}
		if !u.manages(c.model.owner) {
			return loginResult{}, denied()
		}
		result.ModelTag, result.User.ModelAccess = "model-"+c.model.uuid, "admin"
	}
	for _, name := range slices.Sorted(maps.Keys(c.facades)) {
		if offer := c.facades[name]; c.model == nil && offer.controller || c.model != nil && offer.model {
			result.Facades = append(result.Facades, facadeVersions{name, offer.versions})
		}
	}
	c.socket.user = u
	return result, nil
}

func (c *call) ping(none) (none, *Error) {
	if c.socket.pingTime != nil {
		c.socket.pingTime.Reset(pingLimit)
	}
	return none{}, nil
}
