package yamldoc

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rackwright/rackwright"
)

const maxReported = 5

var (
	// The scanner and parser use fixed sentences, with at most one quoted sign.
	fixedSyntaxMessage = regexp.MustCompile(`^yaml: (line \d+: )?((?:[\w %,<>!-]|'.')+)$`)
	wrongType          = regexp.MustCompile(`(?s)^(line \d+): cannot unmarshal .* into (.+)$`)
	repeatedKey        = regexp.MustCompile(`(?s)^(line \d+): (?:mapping key .* already defined|field .* already set)`)
)

// Errorf returns an error of kind invalid about a line of a file.
func Errorf(line int, format string, args ...any) error {
	return invalid(fmt.Sprintf("line %d: ", line) + fmt.Sprintf(format, args...))
}

func invalid(message string) error {
	return &rackwright.Error{Kind: rackwright.ErrInvalid, Message: message}
}

func tooLarge() error {
	return invalid(fmt.Sprintf("the file is larger than %d MiB", MaxBytes>>20))
}

func syntaxError(err error) error {
	if strings.Contains(err.Error(), "unknown anchor") {
		return invalid("a value starts with * but names no anchor; put it in quotes")
	}
	match := fixedSyntaxMessage.FindStringSubmatch(err.Error())
	if match == nil {
		return invalid("not valid YAML")
	}
	hint := ""
	if strings.Contains(match[2], "cannot start any token") || strings.Contains(match[2], "tab character") {
		hint = "; indent with spaces, not tabs, and quote values that start with @, % or `"
	}
	return invalid(match[1] + "not valid YAML: " + match[2] + hint)
}

// decodeError rewords the decoder's errors, all of which may quote a value.
func decodeError(err error) error {
	typeErr, ok := errors.AsType[*yaml.TypeError](err)
	if !ok {
		return invalid("a value does not have the form that its key or tag calls for")
	}
	var messages []string
	for _, problem := range typeErr.Errors[:min(len(typeErr.Errors), maxReported)] {
		if match := repeatedKey.FindStringSubmatch(problem); match != nil {
			messages = append(messages, match[1]+": this key is repeated; keep one")
		} else if match := wrongType.FindStringSubmatch(problem); match != nil {
			messages = append(messages, match[1]+": expected "+describeType(match[2]))
		} else {
			messages = append(messages, "a value has the wrong form")
		}
	}
	return invalid(strings.Join(messages, "; "))
}

func describeType(goType string) string {
	goType = strings.TrimLeft(goType, "*")
	switch {
	case goType == "string" || goType == "rackwright.Secret":
		return "text; put it in quotes"
	case goType == "bool":
		return "true or false"
	case strings.HasPrefix(goType, "["):
		return "a list"
	case strings.HasPrefix(goType, "map[") || strings.HasPrefix(goType, "struct"):
		return "keys with values"
	case strings.Contains(goType, "."):
		return "another kind of value"
	default:
		return "a number"
	}
}
