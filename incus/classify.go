package incus

import (
	"net/http"
	"regexp"

	"github.com/go-json-experiment/json"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/pipeline"
)

const untrustedAdvice = `the server does not trust this client's certificate; redeem a token from "incus config trust add" with RedeemTrustToken, or check ClientCert`

// meaning is what a family of server messages stands for.
type meaning struct {
	pattern                 *regexp.Regexp
	kind                    error
	passing, mayHaveApplied bool
	// advice is added to a message that does not give the cause.
	advice string
}

var (
	quoted   = regexp.MustCompile(`"[^"]*"`)
	peerDown = regexp.MustCompile(`^peer node \S+ is down`)
)

// meanings are tried in order, on the message without its quoted names.
var meanings = []meaning{
	{pattern: regexp.MustCompile(`^(Fetch project[^:]*|Failed (to load|loading) project[^:]*|Failed to get project[^:]*): .*Project not found`), kind: rackwright.ErrInvalid},
	{pattern: regexp.MustCompile(`(?i)certificate is restricted|does not have permission|not allowed in project`), kind: rackwright.ErrForbidden},
	{pattern: regexp.MustCompile(`^not found$|Failed to connect to OVS|(?i)is not clustered|isn't clustered`), kind: rackwright.ErrUnsupported},
	{pattern: regexp.MustCompile(`(?i)invalid (option|value|devices|config)|unknown configuration key|member.specific|validation failed|` +
		`requested profile .* doesn't exist|only unconfigured network interfaces|doesn't match type|minimum MTU|name too long|command not found`), kind: rackwright.ErrInvalid},
	{pattern: regexp.MustCompile(`(?i)already (exists|defined|created|partially|running|stopped|in use|trusted)|UNIQUE constraint|currently in use|` +
		`not in (pending|created) state|not pending on any|not defined on nodes|instance is (not )?running|instance is busy|only empty projects|` +
		`only running operations|can't be cancelled`), kind: rackwright.ErrConflict},
	{pattern: regexp.MustCompile(`No fingerprint prefix specified|Instance not found$`), kind: rackwright.ErrNotFound},
	{pattern: regexp.MustCompile(`Failed to create external interface`), kind: rackwright.ErrFailed,
		advice: "; check that the member's kernel has VLAN support (8021q), and that the parent exists and has no other interface for that VLAN ID"},
	// The member that took the call has done its own part by then.
	{pattern: regexp.MustCompile(`^failed to notify peer`), kind: rackwright.ErrFailed},
	{pattern: peerDown, kind: rackwright.ErrUnavailable},
	{pattern: regexp.MustCompile(`(?i)^Server isn't ready yet|^Missing event connection|^(Get|Put|Post|Patch|Delete) "": (Unable to connect to|dial tcp)|^Unable to connect to`),
		kind: rackwright.ErrUnavailable, passing: true},
	{pattern: regexp.MustCompile(`(?i)database is locked|dqlite|cowsql|failed to begin transaction|context (deadline exceeded|canceled)|shutting down|` +
		`connection (refused|reset)|no route to host|i/o timeout|broken pipe|^(Get|Put|Post|Patch|Delete) "": .*EOF`),
		kind: rackwright.ErrUnavailable, passing: true, mayHaveApplied: true},
}

// classifyReply judges a reply that is not a 2xx.
func classifyReply(reply *pipeline.Reply, verdict *pipeline.Verdict) {
	var refusal envelope
	if json.Unmarshal(reply.Body, &refusal, lenient) != nil || refusal.Type != "error" {
		if reply.StatusCode == http.StatusNotFound {
			// A proxy's 404 does not show that a resource is gone.
			verdict.Kind, verdict.Message = rackwright.ErrUnsupported, notIncus
		}
		return
	}
	*verdict = judge(reply.StatusCode, refusal.Error, *verdict)
}

// judge refines the verdict that the status alone gave.
func judge(status int, message string, verdict pipeline.Verdict) pipeline.Verdict {
	verdict.Message = message
	if status == http.StatusForbidden && message == "not authorized" {
		return pipeline.Verdict{Kind: rackwright.ErrUnauthorized, Message: untrustedAdvice}
	}
	bare := quoted.ReplaceAllString(message, `""`)
	for _, m := range meanings {
		if m.pattern.MatchString(bare) {
			return pipeline.Verdict{Kind: m.kind, Message: message + m.advice, Passing: m.passing, MayHaveApplied: m.mayHaveApplied}
		}
	}
	if status == http.StatusInternalServerError {
		return pipeline.Verdict{Kind: rackwright.ErrFailed, Message: message}
	}
	return verdict
}

// failure is the error for work that the server accepted and that then failed.
func (c *Client) failure(request pipeline.Request, status int, message string) error {
	kind := judge(http.StatusInternalServerError, message, pipeline.Verdict{}).Kind
	if kind == rackwright.ErrUnavailable { //nolint:errorlint // kinds are sentinels
		kind = rackwright.ErrFailed // it may have changed things, and waiting will not help
	}
	return &rackwright.Error{
		Kind: kind, System: system, Op: request.Op, StatusCode: status,
		Message: c.conn.pipe.Redact(message, request.Secrets...),
	}
}
