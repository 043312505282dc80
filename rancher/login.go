package rancher

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/tlsconf"
	"github.com/rackwright/rackwright/internal/wait"
)

// FirstLoginOptions says how [FirstLogin] sets up a new server.
type FirstLoginOptions struct {
	// Password is the one that "admin" is to have, of 12 characters or more.
	Password rackwright.Secret
	// BootstrapPassword is the one that Rancher was installed with. Leave it
	// empty if that was Password itself.
	BootstrapPassword rackwright.Secret
	// ServerURL is the address that hosts will dial. The default is the server's
	// present setting or, if it has none, the Config's URL.
	ServerURL string

	// TrustOnFirstUse fetches Rancher's CA over an unverified connection, which
	// carries no credential, and verifies every later one against it. Whoever
	// can intercept that first request gets the passwords. Store [Login.CACert]
	// and pass it in Config.TLS from then on: a CA given there takes precedence.
	TrustOnFirstUse bool
	// CAChecksum fetches the CA in the same way, and accepts it only if this is
	// its SHA-256, as in [ServerInfo].
	CAChecksum string

	// TokenTTL is the life of a new API token; see [TokenSpec].
	TokenTTL time.Duration
	// Progress is called whenever the reason for waiting changes.
	Progress func(pending string)
}

// Login is a server that has been set up.
type Login struct {
	// Client is ready to use, with Token and CACert.
	Client *Client
	// Token is an API token of "admin". Store it, and pass it in Config.Token to
	// a rerun, which then mints none.
	Token rackwright.Secret
	// Minted says that this call made Token.
	Minted bool
	// CACert is the CA that Client trusts, or empty if it uses other means.
	CACert string
	// ServerURL is the value of the server-url setting.
	ServerURL string
}

// Validate reports every problem that can be seen without the server.
func (o FirstLoginOptions) Validate() error {
	var problems input.Problems
	if utf8.RuneCountInString(o.Password.Reveal()) < 12 {
		problems.Addf("Password", "must have at least 12 characters")
	}
	if o.ServerURL != "" {
		_, err := parseServerURL(o.ServerURL)
		problems.Add("ServerURL", err)
	}
	if _, err := tlsconf.ParseFingerprint(o.CAChecksum); err != nil && o.CAChecksum != "" {
		problems.Addf("CAChecksum", "must be the SHA-256 of the CA's PEM text, 64 hex digits")
	}
	problems.Add("TokenTTL", TokenSpec{TTL: o.TokenTTL}.Validate())
	return problems.Err(system, "check first login")
}

// FirstLogin waits for a newly installed server, gives "admin" its password,
// sets server-url and returns an API token. It is safe to rerun. If
// config.Token, which is optional here, still works, then a rerun on a server
// that is set up only reads.
//
// The server's certificate is verified as config.TLS says, unless the options
// ask to fetch its CA. A config.Transport.HTTPClient does its own verifying.
//
// Tokens and sessions that the call made but does not return, as after a lost
// reply, are deleted before it ends, as far as the server can be reached. A
// server-url that is set and differs from the options' is [rackwright.ErrConflict].
func FirstLogin(ctx context.Context, config Config, options FirstLoginOptions) (Login, error) {
	run, err := newLoginRun(config, options)
	if err != nil {
		return Login{}, err
	}
	goal := wait.Goal{For: "Rancher at " + run.anonymous.url + " to accept the first login", Progress: options.Progress}
	err = wait.Until(ctx, run.anonymous.interval, goal, run.look)
	run.cleanUp(ctx, err == nil)
	if err != nil {
		return Login{}, err
	}
	return run.login, nil
}

// loginRun is one FirstLogin. Its attempt is repeated until it gets through,
// so each step first looks whether it has been done.
type loginRun struct {
	config  Config
	options FirstLoginOptions
	// mark describes each token that the run makes, so that strays can be found.
	mark string
	// anonymous sends no token; session is nil until a login has succeeded.
	anonymous, session *Client
	sessionName        string
	fetchCA            bool
	passwordSet        bool
	mayHaveMinted      bool
	// doubts counts the polls that met what only a starting server is excused.
	doubts int
	login  Login
}

// startupPolls is five minutes at the default interval.
const startupPolls = 60

func newLoginRun(config Config, options FirstLoginOptions) (*loginRun, error) {
	var problems input.Problems
	problems.Add("", options.Validate())
	var err error
	if !config.Token.IsZero() {
		config.Token, err = cleanToken(config.Token)
		problems.Add("Token", err)
	}
	ownTrust := config.Transport.HTTPClient != nil || config.TLS.CACert != "" || config.TLS.Fingerprint != "" || config.TLS.InsecureSkipVerify
	if ownTrust && options.CAChecksum != "" {
		problems.Addf("CAChecksum", "would be ignored, since the TLS options or the HTTP client decide what is trusted; set only one side")
	}
	run := &loginRun{
		config: config, options: options, mark: "rackwright first login " + strings.ToLower(rand.Text()[:10]),
		fetchCA: !ownTrust && (options.TrustOnFirstUse || options.CAChecksum != ""),
	}
	config.Token = rackwright.Secret{}
	if run.anonymous, err = newClient(config, &problems); err != nil {
		return nil, err
	}
	if _, err := parseServerURL(cmp.Or(options.ServerURL, run.anonymous.url)); err != nil {
		return nil, invalid("check first login", "hosts join only over HTTPS; give ServerURL as the https:// address that they will dial")
	}
	return run, nil
}

// startingError is a refusal that a server still starting gives too.
type startingError struct{ error }

func (r *loginRun) look(ctx context.Context) (wait.State, error) {
	err := r.attempt(ctx)
	starting, excused := errors.AsType[startingError](err)
	if excused {
		err = starting.error
	}
	switch {
	case err == nil:
		return wait.Done(), nil
	case errors.Is(err, rackwright.ErrOutcomeUnknown):
		return wait.Pending("a reply was lost: " + err.Error()), nil
	case excused || tlsconf.IsCertificateError(err):
		// An ingress serves a placeholder certificate until the real one is issued.
		if r.doubts++; r.doubts < startupPolls {
			return wait.Pending("the server may still be starting: " + err.Error()), nil
		}
	}
	return wait.State{}, err
}

func (r *loginRun) attempt(ctx context.Context) error {
	for _, step := range []func(context.Context) error{r.reach, r.reuseToken, r.setPassword, r.setServerURL, r.mintToken} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *loginRun) clientWith(token rackwright.Secret, tls rackwright.TLS) (*Client, error) {
	config := r.config
	config.Token, config.TLS = token, tls
	return newClient(config, &input.Problems{})
}
