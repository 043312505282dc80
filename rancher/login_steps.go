package rancher

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/pipeline"
)

// reuseToken keeps the caller's earlier token if the server still accepts it.
func (r *loginRun) reuseToken(ctx context.Context) error {
	if r.config.Token.IsZero() {
		return nil
	}
	client, err := r.clientWith(r.config.Token, r.config.TLS)
	if err != nil {
		return err
	}
	if _, err = client.Settings.Get(ctx, "server-url"); err == nil {
		r.keep(client, r.config.Token)
	} else if _ = client.Close(); !errors.Is(err, rackwright.ErrUnauthorized) {
		return err
	}
	r.config.Token = rackwright.Secret{}
	return nil
}

func (r *loginRun) keep(client *Client, token rackwright.Secret) {
	r.login.Client, r.login.Token, r.login.CACert = client, token, r.config.TLS.CACert
}

func (r *loginRun) setPassword(ctx context.Context) error {
	if r.passwordSet {
		return nil
	}
	firstLogin, err := r.anonymous.Settings.Get(ctx, "first-login")
	if errors.Is(err, rackwright.ErrNotFound) || errors.Is(err, rackwright.ErrUnsupported) {
		return startingError{err}
	} else if err != nil {
		return err
	}
	password, bootstrap := r.options.Password, cmp.Or(r.options.BootstrapPassword, r.options.Password)
	if r.login.Client != nil && (firstLogin.Value != "true" || bootstrap == password) {
		return nil
	}
	// The new password goes first: an earlier run, or a lost reply, may have set it.
	err = r.logIn(ctx, password)
	if errors.Is(err, rackwright.ErrUnauthorized) && bootstrap != password {
		if err = r.logIn(ctx, bootstrap); err == nil {
			err = r.changePassword(ctx)
		}
	}
	if errors.Is(err, rackwright.ErrUnauthorized) {
		err = failure(rackwright.ErrUnauthorized, "log in as admin", "Rancher accepts neither Password nor BootstrapPassword; check them against the installation")
		if firstLogin.Value == "true" {
			return startingError{err} // it answers before it has made its administrator
		}
	}
	r.passwordSet = err == nil
	return err
}

func (r *loginRun) logIn(ctx context.Context, password rackwright.Secret) error {
	body := map[string]string{"type": "localProvider", "username": "admin", "password": password.Reveal(), "description": r.mark}
	request := pipeline.Request{Op: "log in as admin", Method: http.MethodPost, Path: "/v1-public/login", Secrets: r.passwords()}
	token, err := r.anonymous.Tokens.mint(ctx, request, body)
	if lacksNewLogin(err) {
		request.Path, request.Query = "/v3-public/localProviders/local", url.Values{"action": {"login"}}
		if token, err = r.anonymous.Tokens.mint(ctx, request, body); statusOf(err) == http.StatusNotFound {
			return startingError{err}
		}
	}
	if err != nil {
		return err
	}
	if r.session != nil {
		_ = r.session.Close()
	}
	r.sessionName = token.Name
	r.session, err = r.clientWith(token.Secret, r.config.TLS)
	return err
}

// lacksNewLogin recognises a server from before 2.13, where the path is either
// unknown or behind the authentication filter.
func lacksNewLogin(err error) bool {
	detail, ok := errors.AsType[*rackwright.Error](err)
	return ok && (detail.StatusCode == http.StatusNotFound || detail.StatusCode == http.StatusMethodNotAllowed ||
		detail.StatusCode == http.StatusUnauthorized && strings.Contains(detail.Message, "must authenticate"))
}

func (r *loginRun) changePassword(ctx context.Context) error {
	request := pipeline.Request{
		Op: "change admin's password", Method: http.MethodPost, Path: "/v3/users",
		Query: url.Values{"action": {"changepassword"}}, Secrets: r.passwords(),
	}
	body := map[string]string{"currentPassword": r.options.BootstrapPassword.Reveal(), "newPassword": r.options.Password.Reveal()}
	err := r.session.call(ctx, request, body, nil)
	// A change whose reply was lost, or a concurrent run's, may have come in between.
	if errors.Is(err, rackwright.ErrInvalid) && r.logIn(ctx, r.options.Password) == nil {
		return nil
	}
	return err
}

func (r *loginRun) passwords() []string {
	return []string{r.options.Password.Reveal(), r.options.BootstrapPassword.Reveal()}
}

func (r *loginRun) setServerURL(ctx context.Context) error {
	settings := cmp.Or(r.login.Client, r.session).Settings
	setting, err := settings.Get(ctx, "server-url")
	if err != nil {
		return err
	}
	want, _ := parseServerURL(cmp.Or(r.options.ServerURL, r.anonymous.url)) // checked at the start
	switch have, _ := parseServerURL(setting.Value); {
	case setting.Value == "":
		setting, err = settings.Update(ctx, "server-url", want)
	case r.options.ServerURL != "" && have != want:
		err = failure(rackwright.ErrConflict, "set server-url", "it is %q, not %q, and changing it would cut off every node; "+
			"use Settings.Update if that is intended", setting.Value, want)
	}
	r.login.ServerURL = setting.Value
	return err
}

func (r *loginRun) mintToken(ctx context.Context) error {
	if r.login.Client != nil {
		return nil
	}
	r.mayHaveMinted = true
	token, err := r.session.Tokens.Create(ctx, TokenSpec{Description: r.mark, TTL: r.options.TokenTTL})
	if err != nil {
		return err
	}
	client, err := r.clientWith(token.Secret, r.config.TLS)
	r.keep(client, token.Secret)
	r.login.Minted = true
	return err
}
