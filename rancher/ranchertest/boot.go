package ranchertest

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/rackwright/rackwright/rancher"
)

// Boot acts as a newly installed host that runs userData. It looks in each
// shell script, whether bare or in MIME parts, gzip or base64, for the text of
// [rancher.JoinScript] or Rancher's own registration command. Nothing is executed.
//
// User data with neither does nothing. A join that a real host would fail, for
// a wrong server, CA, token, name, label or roles, gives an error and no
// machine. Each call is a new host, unless the script fixes the machine's ID.
func (s *Server) Boot(hostname string, userData []byte) error {
	scripts, err := shellScripts(userData)
	for _, script := range scripts {
		if err == nil && strings.Contains(script, "/system-agent-install.sh") {
			err = s.state.boot(hostname, script)
		}
	}
	if err != nil {
		return fmt.Errorf("ranchertest: boot %s: %w", hostname, err)
	}
	return nil
}

func (s *state) boot(hostname, script string) error {
	run := installerRun{variables: map[string]string{}, join: joinRequest{hostname: strings.ToLower(hostname), labels: map[string]string{}}}
	for _, words := range commands(script) {
		if err := run.read(words); err != nil {
			return err
		}
	}
	server, checksum := run.variables["CATTLE_SERVER"], run.variables["CATTLE_CA_CHECKSUM"]
	defer s.lock()()
	switch {
	case s.phase != running || server == "" || server != strings.TrimRight(s.setting("server-url"), "/"):
		return fmt.Errorf("no Rancher answers at %q", server)
	case checksum == "" && s.setting("agent-tls-mode") == "strict":
		return errors.New("the agent's TLS mode is strict, and the script has no CA checksum")
	case checksum != s.caChecksum():
		return errors.New("the script's CA checksum is not that of Rancher's CA")
	}
	run.join.token = run.variables["CATTLE_TOKEN"]
	run.join.id = cmp.Or(run.variables["CATTLE_ID"], s.unique("host", hostname)[:63])
	run.join.subnet, _ = netip.ParsePrefix(run.variables["join_subnet"])
	return s.register(run.join)
}

// installerRun gathers what a script would hand to the installer.
type installerRun struct {
	variables map[string]string
	join      joinRequest
}

var (
	assignment = regexp.MustCompile(`(?s)^(\w+)=(.*)$`)
	roleFlags  = map[string]rancher.Roles{
		"--etcd": rancher.Etcd, "-e": rancher.Etcd, "--controlplane": rancher.ControlPlane, "-p": rancher.ControlPlane,
		"--worker": rancher.Worker, "-w": rancher.Worker, "--all-roles": rancher.AllRoles, "-a": rancher.AllRoles,
	}
)

func (r *installerRun) read(words []string) error {
	for i, word := range words {
		rest := words[i:]
		if match := assignment.FindStringSubmatch(word); match != nil {
			r.variables[match[1]] = match[2]
		} else if len(rest) > 2 && i == 0 && slices.Equal(rest[:2], []string{"set", "--"}) && strings.HasPrefix(rest[2], "-") {
			return r.readFlags(rest[2:])
		} else if len(rest) > 3 && slices.Equal(rest[:3], []string{"sh", "-s", "-"}) {
			return r.readFlags(rest[3:])
		}
	}
	return nil
}

func (r *installerRun) readFlags(arguments []string) error {
	for ; len(arguments) > 0; arguments = arguments[1:] {
		flag := arguments[0]
		if roles := roleFlags[flag]; roles != 0 {
			r.join.roles |= roles
			continue
		}
		if arguments = arguments[1:]; len(arguments) == 0 || !r.readValue(flag, arguments[0]) {
			name, _, _ := strings.Cut(flag, "=")
			return fmt.Errorf("the installer refuses the argument that starts %.20q", name)
		}
	}
	return nil
}

func (r *installerRun) readValue(flag, value string) (known bool) {
	switch flag {
	case "--server", "-s":
		r.variables["CATTLE_SERVER"] = value
	case "--token", "-t":
		r.variables["CATTLE_TOKEN"] = value
	case "--ca-checksum", "-c":
		r.variables["CATTLE_CA_CHECKSUM"] = value
	case "--node-name", "-n":
		r.join.nodeName = value
	case "--internal-address", "-i":
		r.join.address, _ = netip.ParseAddr(value)
	case "--address":
		r.join.external, _ = netip.ParseAddr(value)
	case "--label", "-l":
		r.join.addLabels(value)
	case "--taint", "--taints":
		r.join.addTaints(value)
	default:
		return false
	}
	return true
}

// commands splits a script into lines of words. It knows quotes, backslashes
// and comments, and expands nothing.
func commands(script string) [][]string {
	var (
		lines  [][]string
		words  []string
		word   []byte
		inWord bool
		quote  byte
	)
	script += "\n"
	for i := 0; i < len(script); i++ {
		switch c := script[i]; {
		case c == '\\' && quote != '\'':
			if i++; script[i] != '\n' {
				word, inWord = append(word, script[i]), true
			}
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			word = append(word, c)
		case c == '\'' || c == '"':
			quote, inWord = c, true
		case c == '#' && !inWord:
			i += strings.IndexByte(script[i:], '\n') - 1
		case c == ' ' || c == '\t' || c == '\n' || c == ';':
			if inWord {
				words, word, inWord = append(words, string(word)), word[:0], false
			}
			if c == '\n' || c == ';' {
				lines, words = append(lines, words), nil
			}
		default:
			word, inWord = append(word, c), true
		}
	}
	return lines
}
