package maastest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
)

type user struct {
	name          string
	token, secret rackwright.Secret
}

// keyOf returns a user's key, which is the same on every run.
func (r *region) keyOf(name string) rackwright.Secret {
	sum := sha256.Sum256([]byte("maastest " + name))
	digits := hex.EncodeToString(sum[:])
	consumer, token, secret := digits[:16], digits[16:32], digits[32:]
	r.users[consumer] = user{name, rackwright.NewSecret(token), rackwright.NewSecret(secret)}
	return rackwright.NewSecret(consumer + ":" + token + ":" + secret)
}

// authenticate returns the caller's name, which is empty without an OAuth header.
func (r *region) authenticate(header string) (string, error) {
	fields, ok := parseOAuth(header)
	if !ok {
		return "", nil
	}
	deny := func(format string, args ...any) (string, error) {
		return "", &refusal{http.StatusUnauthorized, "text/html; charset=utf-8", "Authorization Error: " + fmt.Sprintf(format, args...)}
	}
	u, known := r.users[fields["oauth_consumer_key"]]
	sent, _ := strconv.ParseInt(fields["oauth_timestamp"], 10, 64)
	nonce, now := fields["oauth_nonce"], time.Now().Unix()
	switch {
	case !known:
		return deny("Invalid API key.")
	case fields["oauth_token"] != u.token.Reveal():
		return deny("'Invalid access token: %s'", fields["oauth_token"])
	case now-sent > 300:
		return deny("'Expired timestamp: given %d and now %d has a greater difference than threshold 300'", sent, now)
	case r.nonces[nonce]:
		return deny("'Nonce already used: %s'", nonce)
	case fields["oauth_signature_method"] != "PLAINTEXT" || fields["oauth_signature"] != "&"+u.secret.Reveal():
		// The real server gives the right secret away, too.
		return deny("'Invalid signature. Expected signature base string: &%s'", u.secret.Reveal())
	}
	r.nonces[strings.Clone(nonce)] = true
	return u.name, nil
}

func parseOAuth(header string) (map[string]string, bool) {
	list, ok := strings.CutPrefix(header, "OAuth ")
	fields := map[string]string{}
	for field := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(field), "=")
		fields[name], _ = url.PathUnescape(strings.Trim(value, `"`))
	}
	return fields, ok && fields["oauth_consumer_key"] != "" && fields["oauth_nonce"] != ""
}
