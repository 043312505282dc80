package cloudinit_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/internal/testenv"
)

// password is put where a secret might be; no error may hold it.
const password = "hunter2"

var secret = rackwright.NewSecret

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fataler is what testing.T and rapid.T share.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func render(t fataler, parts ...cloudinit.Part) string {
	t.Helper()
	document, err := cloudinit.New(parts...).Render(cloudinit.RenderOptions{})
	if err != nil {
		t.Fatalf("render: %v", err)
	}
	return document.Reveal()
}

func parse(t fataler, text string) cloudinit.UserData {
	t.Helper()
	data, err := cloudinit.Parse([]byte(text))
	if err != nil {
		t.Fatalf("parse %q: %v", text, err)
	}
	return data
}

func equal[T any](t fataler, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if _, detailed := errors.AsType[*rackwright.Error](err); !detailed || !errors.Is(err, rackwright.ErrInvalid) ||
		!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), password) {
		t.Errorf("got %v\nwant invalid input with %q and no secret", err, want)
	}
}

func gzipped(text string) string {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return out.String()
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func echo(word string) string { return "#!/bin/sh\necho " + word + "\n" }

func document(typ cloudinit.Type, content string) cloudinit.Document {
	return cloudinit.Document{Type: typ, Content: secret(content)}
}

// multipart joins parts, each its headers, a blank line and its body.
func multipart(boundary string, parts ...string) string {
	return fmt.Sprintf("Content-Type: multipart/mixed; boundary=%q\nMIME-Version: 1.0\n\n--%[1]s\n%s\n--%[1]s--\n",
		boundary, strings.Join(parts, "\n--"+boundary+"\n"))
}

func scriptPart(name, word string) string {
	return fmt.Sprintf("Content-Type: text/x-shellscript\nContent-Disposition: attachment; filename=%q\n\n%s", name, echo(word))
}

// report is what the real cloud-init made of a document.
type report struct {
	Problems     []string
	SchemaErrors []string `json:"schema_errors"`
	UnknownKeys  []string `json:"unknown_keys"`
	Parts        []struct{ Type string }
	Scripts      []struct{ Path, Content string }
	Config       map[string]any `json:"cloud_config"`
}

func (r report) scripts() []string {
	var contents []string
	for _, script := range r.Scripts {
		contents = append(contents, script.Content)
	}
	return contents
}

// lab is one process of the real cloud-init's parser.
type lab struct {
	documents io.Writer
	reports   *json.Decoder
}

func startLab(t *testing.T) lab {
	t.Helper()
	command := exec.Command("/usr/bin/python3", "testdata/check-many.py", testenv.Lab(t, "cloudinit-check"))
	command.Stderr = os.Stderr
	stdin, errIn := command.StdinPipe()
	stdout, errOut := command.StdoutPipe()
	if err := errors.Join(errIn, errOut, command.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(stdin.Close(), command.Wait()); err != nil {
			t.Error(err)
		}
	})
	return lab{stdin, json.NewDecoder(stdout)}
}

// try returns the report, whatever it says.
func (l lab) try(t fataler, document string) report {
	t.Helper()
	var r report
	_, err := fmt.Fprintln(l.documents, encoded(document))
	if err = errors.Join(err, l.reports.Decode(&r)); err != nil {
		t.Fatalf("cloudinit-check: %v", err)
	}
	return r
}

// read fails unless cloud-init used every part without complaint.
func (l lab) read(t fataler, document string) report {
	t.Helper()
	r := l.try(t, document)
	if len(r.Problems)+len(r.SchemaErrors) > 0 {
		t.Fatalf("cloud-init reports %q %q for:\n%s", r.Problems, r.SchemaErrors, document)
	}
	return r
}

func object(t fataler, text string) map[string]any {
	t.Helper()
	var out map[string]any
	if err := json.Unmarshal([]byte(text), &out); err != nil {
		t.Fatalf("bad JSON in the test: %v", err)
	}
	return out
}
