package cloudinit

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rackwright/rackwright/internal/input"
)

var (
	includeTarget  = regexp.MustCompile(`^(?i:(https?|ftps?|file)://|/)\S+$`)
	mergeRuleForm  = regexp.MustCompile(`^ *\w+\([\w, -]*\)( *\+ *\w+\([\w, -]*\))* *$`)
	misspeltMarker = regexp.MustCompile(`^(?i)#*\s*cloud[-_ ]?(config|init)`)
)

// asText undoes what editors do to a file: UTF-16, a byte order mark and other
// line ends. As in cloud-init, the first line decides whether carriage returns
// are line ends or content.
func asText(text string) string {
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
		return string(input.Text([]byte(text)))
	}
	text = strings.TrimPrefix(text, "\ufeff")
	switch first, _, found := strings.Cut(trimStart(text), "\n"); {
	case !found:
		return strings.ReplaceAll(text, "\r", "\n")
	case strings.HasSuffix(first, "\r"):
		return strings.ReplaceAll(text, "\r\n", "\n")
	default:
		return text
	}
}

func checkUTF8(text string) error {
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) {
			return fmt.Errorf("line %d is not UTF-8, and cloud-init would drop the part; save it as UTF-8", number)
		}
	}
	return nil
}

// checkText returns a part of a known type in the form that cloud-init can use.
func checkText(typ Type, text string) (string, error) {
	switch typ {
	case TypeBoothook:
		script, _ := cutMarker(text, boothookMarker)
		return checkScript(script)
	case TypeTemplate:
		return checkTemplate(text)
	case TypeJSONPatch:
		return checkPatch(text)
	case TypeInclude, TypeIncludeOnce:
		return checkInclude(typ, text)
	case TypePartHandler:
		return trimStart(text), nil
	default:
		return checkScript(text)
	}
}

func checkScript(text string) (string, error) {
	text = trimStart(text)
	if !strings.HasPrefix(text, "#!") {
		return "", errors.New("the script cannot be executed: start it with a line such as #!/bin/sh")
	}
	return text, nil
}

func checkTemplate(text string) (string, error) {
	body, _ := cutMarker(text, templateMarker)
	if detect(body) == "" && !strings.HasPrefix(body, "{") {
		return "", errors.New("a template must render to a cloud-config or a script: put #cloud-config or #! on the line after " + templateMarker)
	}
	return templateMarker + "\n" + body, nil
}

func checkPatch(text string) (string, error) {
	body, _ := cutMarker(text, patchMarker)
	var operations []struct {
		Op   string  `json:"op"`
		Path *string `json:"path"`
	}
	if json.Unmarshal([]byte(body), &operations) != nil || operations == nil {
		return "", errors.New(`a JSON Patch must be a JSON list, such as [{"op": "add", "path": "/hostname", "value": "web1"}]`)
	}
	for i, operation := range operations {
		if operation.Path == nil || !slices.Contains([]string{"add", "remove", "replace", "move", "copy", "test"}, operation.Op) {
			return "", fmt.Errorf("operation %d of the JSON Patch needs a path, and an op of add, remove, replace, move, copy or test", i+1)
		}
	}
	return patchMarker + "\n" + body, nil
}

func checkInclude(typ Type, text string) (string, error) {
	for i, line := range strings.Split(text, "\n") {
		line, _ = cutMarker(line, includeOnceMarker)
		line, _ = cutMarker(line, includeMarker)
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' && !includeTarget.MatchString(line) {
			return "", fmt.Errorf("line %d of the include list is not a URL such as https://host/path", i+1)
		}
	}
	// cloud-init takes "once" from the marker, never from the MIME type.
	if typ == TypeIncludeOnce && detect(text) != TypeIncludeOnce {
		rest, _ := cutMarker(text, includeMarker)
		return includeOnceMarker + "\n" + rest, nil
	}
	return trimStart(text), nil
}

// checkHeader keeps anything but a type and a rule out of the MIME headers.
func checkHeader(h header) error {
	if parsed, _, err := mime.ParseMediaType(string(h.typ)); err != nil || parsed != string(h.typ) || !strings.Contains(parsed, "/") {
		return errors.New("the type is not a MIME type such as text/cloud-config")
	}
	if h.mergeRule != "" && !mergeRuleForm.MatchString(h.mergeRule) {
		return errors.New("the merge type is not a rule such as list(append)+dict(no_replace,recurse_list)+str()")
	}
	return nil
}

// explainUnmarked says why cloud-init would ignore a text that has no marker.
func explainUnmarked(text string) error {
	text = trimStart(text)
	const ignored = "cloud-init would ignore this: "
	switch {
	case misspeltMarker.MatchString(text):
		return errors.New(ignored + "write the first line exactly as #cloud-config")
	case strings.Contains(text, "\n"+configMarker):
		return errors.New(ignored + "move #cloud-config to the first line, above any --- or comment")
	case strings.Contains(text, "\n#!") && strings.HasPrefix(text, "#"):
		return errors.New(ignored + "move the #! line to the top, above any comment")
	case text == "[redacted]":
		return errors.New("the user data was saved in its redacted form; save the result of Render instead")
	case isEncodedUserData(text):
		return errors.New(ignored + "it is base64, so decode it first")
	default:
		return errors.New(ignored + "start it with #cloud-config for YAML, or a line such as #!/bin/sh for a script")
	}
}

func isEncodedUserData(text string) bool {
	decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	return err == nil && (detect(string(decoded)) != "" || isGzip(string(decoded)) || isMIME(string(decoded)))
}
