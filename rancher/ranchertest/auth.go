package ranchertest

import (
	"crypto/rand"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	sessionLife = 16 * time.Hour
	longestLife = 90 * 24 * time.Hour
)

type token struct {
	name, key, description string
	session                bool
	expires                time.Time
}

func (t *token) bearer() string { return t.name + ":" + t.key }

func (t *token) object() object {
	return object{
		"type": "token", "id": t.name, "name": t.name, "description": t.description,
		"isDerived": !t.session, "expiresAt": t.expires.UTC().Format(time.RFC3339),
	}
}

func (s *state) mint(description string, life time.Duration, session bool) *token {
	if life <= 0 || life > longestLife {
		life = longestLife
	}
	t := &token{key: strings.ToLower(rand.Text() + rand.Text()), description: description, session: session, expires: s.now.Add(life)}
	for t.name == "" || s.tokens[t.name] != nil {
		t.name = "token-" + s.unique("token", "")[:5]
	}
	s.tokens[t.name] = t
	return t
}

func minted(t *token) reply {
	body := t.object()
	body["token"] = t.bearer()
	return reply{http.StatusCreated, body}
}

// caller returns the valid token that a request carries, or nil.
func (s *state) caller(r *http.Request) *token {
	name, key, _ := strings.Cut(bearerOf(r), ":")
	if t := s.tokens[name]; t != nil && t.key == key && s.now.Before(t.expires) {
		return t
	}
	return nil
}

func (s *state) newLogin(r *http.Request) reply {
	if !s.atLeast(13, 0) {
		return notServed
	}
	return s.login(r, "localProvider")
}

// oldLogin is turned off from 2.15, as its feature flag allows, so that a
// client that relies on it is caught.
func (s *state) oldLogin(r *http.Request) reply {
	if s.atLeast(15, 0) || r.URL.Query().Get("action") != "login" {
		return notServed
	}
	return s.login(r, "")
}

func (s *state) login(r *http.Request, requiredType string) reply {
	var body struct{ Type, Username, Password, Description string }
	switch {
	case !decode(r, &body) || requiredType != "" && body.Type != requiredType:
		return rancherError(http.StatusUnprocessableEntity, "InvalidBodyContent", "invalid login request")
	case s.phase != running || s.password == "" || body.Username != "admin" || body.Password != s.password:
		return rancherError(http.StatusUnauthorized, "Unauthorized", "authentication failed")
	}
	return minted(s.mint(body.Description, sessionLife, true))
}

func (s *state) changePassword(r *http.Request) reply {
	var body struct{ CurrentPassword, NewPassword string }
	refuse := func(message string) reply {
		return rancherError(http.StatusUnprocessableEntity, "InvalidBodyContent", message)
	}
	switch {
	case r.URL.Query().Get("action") != "changepassword":
		return notServed
	case !decode(r, &body) || body.CurrentPassword != s.password:
		return refuse("invalid current password")
	case utf8.RuneCountInString(body.NewPassword) < 12:
		return refuse("password must be at least 12 characters")
	case body.NewPassword == s.password:
		return refuse("the new password must not be the same as the current password")
	}
	s.password, s.settings["first-login"].value = body.NewPassword, "false"
	return reply{status: http.StatusOK}
}

func (s *state) listTokens(r *http.Request) reply {
	var all []object
	for _, t := range sortedValues(s.tokens) {
		all = append(all, t.object())
	}
	return v3Collection(r, all)
}

func (s *state) postToken(r *http.Request) reply {
	if r.URL.Query().Get("action") == "logout" {
		delete(s.tokens, s.caller(r).name)
		return reply{status: http.StatusOK}
	}
	var body struct {
		Description string
		TTL         int64
	}
	if !decode(r, &body) {
		return rancherError(http.StatusUnprocessableEntity, "InvalidFormat", "the body is not a token")
	}
	return minted(s.mint(body.Description, time.Duration(body.TTL)*time.Millisecond, false))
}

func (s *state) deleteToken(r *http.Request) reply {
	switch t := s.tokens[r.PathValue("name")]; {
	case t == nil:
		return rancherError(http.StatusNotFound, "NotFound", "token not found")
	case t.session && t == s.caller(r):
		return rancherError(http.StatusBadRequest, "BadRequest", "Cannot delete token for current session. Use logout instead")
	}
	delete(s.tokens, r.PathValue("name"))
	return reply{status: http.StatusNoContent}
}

func (s *state) reviewAccess(r *http.Request) reply {
	var review struct {
		Spec struct{ ResourceAttributes struct{ Name string } }
	}
	if !decode(r, &review) {
		return badBody
	}
	allowed := !s.config.NonAdmin || s.visible(s.clusters[review.Spec.ResourceAttributes.Name])
	return reply{http.StatusCreated, object{"kind": "SelfSubjectAccessReview", "status": object{"allowed": allowed}}}
}
