package workflow

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/redact"
)

// SSH is a [Runner] that uses the system's ssh program, so the user's
// configuration, agent and host key checks all apply. It never prompts. The
// script goes over standard input, and a user other than root needs sudo
// without a password. The zero value is ready to use.
type SSH struct {
	// User and Port override the ssh configuration.
	User string
	Port int
	// IdentityFile and ConfigFile are ssh's -i and -F.
	IdentityFile string
	ConfigFile   string
	// Options are given to ssh's -o, as in "ProxyJump=bastion".
	Options []string
	// Program is the ssh to run. The default is the one on PATH.
	Program string
}

const (
	// The outer sh makes the command mean the same under any login shell.
	sshRemoteCommand = `sh -c 'if [ "$(id -u)" = 0 ]; then exec sh -s; else exec sudo -n sh -s; fi'`
	sshOwnFailure    = 255
	sshOutputLimit   = 1 << 20
)

// No leading hyphen, and nothing that a ProxyCommand's shell would interpret.
var (
	sshDestination = regexp.MustCompile(`^([A-Za-z0-9_][A-Za-z0-9_.@-]*@)?[A-Za-z0-9_:][A-Za-z0-9_.:%-]*$`)
	sshUser        = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.@-]*$`)
	sshHostAndPort = regexp.MustCompile(`^[^:]+:[0-9]+$`)
)

var (
	sudoRefusal      = regexp.MustCompile(`sudo: (a password is required|(command )?not found)|not in the sudoers|may not run sudo|not allowed to execute`)
	secretAssignment = regexp.MustCompile(`(?im)^\s*(?:export\s+)?\w*(?:token|pass|secret|key|proxy)\w*=['"]?(.+?)['"]?$`)
)

// secretsIn picks a script's credentials by the names of their variables. Hiding
// all of its text would hide its own error messages too.
func secretsIn(script rackwright.Secret) (secrets []string) {
	for _, match := range secretAssignment.FindAllStringSubmatch(script.Reveal(), -1) {
		secrets = append(secrets, match[1])
	}
	return secrets
}

// Validate reports all that is wrong with the settings, without I/O.
func (s SSH) Validate() error {
	var problems input.Problems
	if s.User != "" && !sshUser.MatchString(s.User) {
		problems.Addf("User", "%q is not a user name", s.User)
	}
	if s.Port < 0 || s.Port > 65535 {
		problems.Addf("Port", "must be from 1 to 65535, or 0 for the configured one")
	}
	return problems.Err("ssh", "")
}

// Run runs the script as root on address: a host name, an IP address or an
// alias from the ssh configuration, with or without "user@".
func (s SSH) Run(ctx context.Context, address string, script rackwright.Secret) ([]byte, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	failure := &rackwright.Error{Kind: rackwright.ErrInvalid, System: "ssh", Op: "run a script on " + address}
	if !sshDestination.MatchString(address) || sshHostAndPort.MatchString(address) {
		failure.Op, failure.Message = "", fmt.Sprintf("%q is not an address; write host or user@host, and give a port in SSH.Port", address)
		return nil, failure
	}
	var stdout, stderr tail
	command := exec.CommandContext(ctx, cmp.Or(s.Program, "ssh"), s.arguments(address)...) //nolint:gosec // no shell, and the address is checked
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(script.Reveal()), &stdout, &stderr
	command.WaitDelay = time.Second // a ProxyCommand or control master may hold the pipes open
	err := command.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return stdout.data, nil
	}
	exit, ran := errors.AsType[*exec.ExitError](err)
	said := redact.Text(string(bytes.TrimSpace(stderr.last(2000))), secretsIn(script)...)
	switch {
	case ctx.Err() != nil:
		failure.Kind, failure.Err = rackwright.ErrOutcomeUnknown, ctx.Err()
	case !ran:
		failure.Kind, failure.Message, failure.Err = rackwright.ErrUnsupported, "install OpenSSH's client or set SSH.Program", err
	case exit.ExitCode() == sshOwnFailure:
		failure.Message, failure.Kind = classifySSH(said)
	case sudoRefusal.MatchString(said):
		failure.Kind, failure.Message = rackwright.ErrForbidden, said+"; log in as root, or allow this user sudo without a password"
	default:
		failure.Kind, failure.Message = rackwright.ErrFailed, joinPresent(exit.String(), said)
	}
	return stdout.data, failure
}

func (s SSH) arguments(address string) []string {
	arguments := []string{"-T"}
	add := func(flag, value string) {
		if value != "" {
			arguments = append(arguments, flag, value)
		}
	}
	add("-F", s.ConfigFile)
	add("-i", s.IdentityFile)
	add("-l", s.User)
	if s.Port != 0 {
		add("-p", strconv.Itoa(s.Port))
	}
	// ssh keeps the first value of an option, so the caller's come before ours.
	for _, option := range s.Options {
		add("-o", option)
	}
	for _, option := range []string{"BatchMode=yes", "ConnectTimeout=30", "ServerAliveInterval=30", "RemoteCommand=none"} {
		add("-o", option)
	}
	return append(arguments, "--", address, sshRemoteCommand)
}

// classifySSH reads ssh's own complaint, which is all that tells its failures apart.
func classifySSH(said string) (message string, kind error) {
	switch {
	case strings.Contains(said, "Host key verification failed"):
		return said + " Check the host's key and add it to known_hosts.", rackwright.ErrInvalid
	case strings.Contains(said, "Permission denied"), strings.Contains(said, "Too many authentication failures"):
		return said + " Load a key into the agent, or set SSH.User and SSH.IdentityFile.", rackwright.ErrUnauthorized
	case strings.Contains(said, "Bad configuration option"), strings.Contains(said, "Can't open user config file"):
		return said, rackwright.ErrInvalid
	case strings.Contains(said, "connect to host"), strings.Contains(said, "Could not resolve hostname"),
		strings.Contains(said, "kex_exchange_identification"), strings.Contains(said, "banner exchange"):
		return said, rackwright.ErrUnavailable
	}
	return cmp.Or(said, "the connection ended before the script did"), rackwright.ErrOutcomeUnknown
}

// tail keeps the end of a program's output.
type tail struct{ data []byte }

func (t *tail) Write(p []byte) (int, error) {
	if t.data = append(t.data, p...); len(t.data) > 2*sshOutputLimit {
		t.data = bytes.Clone(t.last(sshOutputLimit))
	}
	return len(p), nil
}

func (t *tail) last(n int) []byte { return t.data[max(0, len(t.data)-n):] }
