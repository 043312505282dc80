package rancher

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/pipeline"
)

// cleanUp deletes the run's sessions and stray tokens, even after a deadline. A
// session that asked for a token goes before the sweep, or a delayed request
// could still mint with it afterwards.
func (r *loginRun) cleanUp(ctx context.Context, succeeded bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
	defer cancel()
	switch minter := r.sessionName; {
	case r.session == nil:
	case r.login.Client != nil:
		r.revoke(ctx, r.login.Client, minter)
		kept, _, _ := strings.Cut(r.login.Token.Reveal(), ":")
		r.deleteStrays(ctx, r.login.Client, kept)
	default:
		if r.mayHaveMinted && r.logIn(ctx, r.options.Password) == nil {
			r.revoke(ctx, r.session, minter)
		}
		r.deleteStrays(ctx, r.session, r.sessionName)
		r.discard(ctx, r.session, pipeline.Request{Method: http.MethodPost, Path: "/v3/tokens", Query: url.Values{"action": {"logout"}}})
	}
	for _, client := range []*Client{r.anonymous, r.session, r.login.Client} {
		if client != nil && (client != r.login.Client || !succeeded) {
			_ = client.Close()
		}
	}
}

func (r *loginRun) deleteStrays(ctx context.Context, client *Client, kept string) {
	for token, err := range client.Tokens.List(ctx) {
		if r.warn(err); token.Description == r.mark && token.Name != kept {
			r.revoke(ctx, client, token.Name)
		}
	}
}

func (r *loginRun) revoke(ctx context.Context, client *Client, name string) {
	r.discard(ctx, client, pipeline.Request{Method: http.MethodDelete, Path: pipeline.Path("v3", "tokens", name)})
}

// discard counts a token that is gone already as deleted.
func (r *loginRun) discard(ctx context.Context, client *Client, request pipeline.Request) {
	request.Op, request.Repeatable = "delete a token of the first login", true
	if err := client.call(ctx, request, nil, nil); !errors.Is(err, rackwright.ErrNotFound) && !errors.Is(err, rackwright.ErrUnauthorized) {
		r.warn(err)
	}
}

func (r *loginRun) warn(err error) {
	if err != nil && r.config.Logger != nil {
		r.config.Logger.Warn("an unused token may be left", "system", system, "description", r.mark, "error", err)
	}
}
