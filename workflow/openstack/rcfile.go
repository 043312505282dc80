package openstack

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/yamldoc"
)

// maxRCBytes bounds an RC file, and the sum of its values once they are expanded.
const maxRCBytes = 1 << 20

// ConfigFromRCFile reads an RC file as Horizon offers it for download, for a
// password or an application credential. The file is parsed and never run.
//
// Where the file would prompt for the password, or fetch it with a command, it
// is taken from OS_PASSWORD. If that is not set either, the password is left
// for the caller to set, and [New] reports it. Other OS_* variables are ignored
// unless the file refers to them.
func ConfigFromRCFile(path string) (Config, error) {
	data, err := yamldoc.ReadFile(path)
	if err != nil {
		return Config{}, unreadableFile(path, err)
	}
	values, err := parseRC(data, os.Getenv)
	if err != nil {
		return Config{}, invalid("read "+path, "%v", err)
	}
	values.completeFromEnv()
	return values.config("read "+path, filepath.Dir(path))
}

func parseRC(data []byte, getenv func(string) string) (settings, error) {
	if len(data) > maxRCBytes {
		return nil, fmt.Errorf("it is larger than %d bytes, so it is not an RC file", maxRCBytes)
	}
	rc := rcState{variables: map[string]rcWord{}, getenv: getenv}
	text := strings.ReplaceAll(string(input.Text(data)), "\r", "\n")
	scanner := rcScanner{text: text, lookup: rc.lookup, line: 1}
	for !scanner.done() {
		line := scanner.line
		words, err := scanner.statement()
		if err == nil {
			err = rc.apply(words)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
	values := settings{}
	for name, word := range rc.variables {
		values.setVariable(name, word.text)
	}
	if values.get("auth_url") == "" {
		return nil, errors.New("it does not set OS_AUTH_URL, so it is not an RC file; " + howToLogIn)
	}
	return values, nil
}

// rcState is what a shell would know after the statements so far.
type rcState struct {
	variables map[string]rcWord
	getenv    func(string) string
	depth     int // of conditions, loops and functions
}

var (
	rcAssignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)
	rcSecrets    = []string{"OS_PASSWORD", "OS_APPLICATION_CREDENTIAL_SECRET"}
)

func (rc *rcState) lookup(name string) rcWord {
	if word, ok := rc.variables[name]; ok {
		return word
	}
	return rcWord{text: rc.getenv(name)}
}

func (rc *rcState) apply(words []rcWord) error {
	if len(words) == 0 {
		return nil
	}
	switch command := words[0].text; command {
	case "if", "for", "while", "until", "case":
		rc.depth++
	case "fi", "done", "esac", "}":
		rc.depth = max(rc.depth-1, 0)
	case "{":
		rc.depth++
		return rc.apply(words[1:])
	case "then", "else", "do":
		return rc.apply(words[1:])
	case "source", ".":
		return errors.New("it loads another script, which is never run; source the file in a shell and use the OS_* variables instead")
	case "unset", "read":
		for _, word := range words[1:] {
			if rc.depth == 0 {
				rc.variables[word.text] = rcWord{}
			}
		}
	case "export", "declare", "typeset", "readonly":
		return rc.assign(words[1:])
	default:
		if rcAssignment.MatchString(command) || strings.HasPrefix(command, "OS_") {
			return rc.assign(words)
		}
		if slices.ContainsFunc(words, func(w rcWord) bool { return w.text == "{" }) {
			rc.depth++ // a function's body
		}
	}
	return nil
}

func (rc *rcState) assign(words []rcWord) error {
	for i, word := range words {
		name, value, isAssignment := strings.Cut(word.text, "=")
		if !isAssignment && i > 0 && !strings.HasPrefix(name, "OS_") && strings.HasPrefix(words[i-1].text, "OS_") || isAssignment && name == "" {
			return errors.New(`a space splits this setting; write NAME="value", with no space around "="`)
		}
		if !rcAssignment.MatchString(word.text) {
			continue
		}
		word.text = value
		switch secret := slices.Contains(rcSecrets, name); {
		case !strings.HasPrefix(name, "OS_"):
			word.computed = word.computed || rc.depth > 0
		case secret && (word.computed || rc.depth > 0 && value == ""):
			word = rcWord{}
		case word.computed || rc.depth > 0:
			return fmt.Errorf("%s depends on a command or a condition, which is never run; source the file in a shell and use the OS_* variables instead", name)
		case !secret:
			// Horizon escapes these two in names, although bash keeps the backslash.
			word.text = strings.NewReplacer(`\'`, `'`, `\!`, `!`).Replace(value)
		}
		rc.variables[name] = word
	}
	return nil
}
