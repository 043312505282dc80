package yamldoc_test

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/yamldoc"
)

type account struct {
	User     string
	Password rackwright.Secret
	Port     int
	Address  netip.Addr
	Groups   []string
}

func utf16LE(text string) string {
	out := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

func aliasBomb() string {
	doc := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		doc += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return doc
}

func TestUnmarshalReadsFilesAsSaved(t *testing.T) {
	const plain = "user: zoë\npassword: hunter2\n"
	for name, file := range map[string]string{
		"plain":         plain,
		"BOM and CRLF":  "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":        utf16LE(plain),
		"separators":    "---\n" + plain + "---\n",
		"JSON":          `{"user": "zoë", "password": "hunter2", "other": 1}`,
		"merged anchor": "base: &base {user: zoë}\n<<: *base\npassword: hunter2",
	} {
		var got account
		err := yamldoc.Unmarshal([]byte(file), &got)
		if err != nil || got.User != "zoë" || got.Password.Reveal() != "hunter2" {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestEscapedSlashes(t *testing.T) {
	var got []string
	err := yamldoc.Unmarshal([]byte(`[&a "a\/b", *a, "a\\/b", 'a\/b', a\/b]`), &got)
	if want := `a/b a/b a\/b a\/b a\/b`; err != nil || strings.Join(got, " ") != want {
		t.Fatalf("got %q, %v, want %s", got, err, want)
	}
}

func TestEmptyFileChangesNothing(t *testing.T) {
	got := account{User: "kept"}
	if err := yamldoc.Unmarshal([]byte("# nothing\n"), &got); err != nil || got.User != "kept" {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestErrorsNameTheCauseAndQuoteNothing(t *testing.T) {
	var wide strings.Builder
	for i := range yamldoc.MaxKeys + 1 {
		fmt.Fprintf(&wide, "k%d: v\n", i)
	}
	for _, c := range []struct{ file, want string }{
		{"user: a\nport: hunter2", "line 2: expected a number"},
		{"user: a\ngroups: hunter2", "line 2: expected a list"},
		{"user: [hunter2]", "line 1: expected text"},
		{"hunter2: a\nhunter2: b", "line 2: this key is repeated"},
		{"password: *hunter2", "put it in quotes"},
		{"user: a\npassword: !hunter2", "line 2: a value starts with !"},
		{"port: !!int hunter2", "does not have the form"},
		{"address: hunter2", "does not have the form"},
		{"user:\n\tpassword: hunter2", "line 2: not valid YAML"},
		{"user: a\npassword: \"hunter2\nport: 1", "not valid YAML: found unexpected end"},
		{"user: a\n---\npassword: hunter2", "line 2: a second YAML document"},
		{"user: &hunter2 [*hunter2]", "holds itself"},
		{strings.Repeat("[", 100) + strings.Repeat("]", 100), "nested more than 64"},
		{strings.Repeat("[", 100_000), "max depth"},
		{aliasBomb(), "aliases expanded"},
		{"a: &a " + strings.Repeat("x", 1<<18) + "\nb: [" + strings.Repeat("*a,", 100) + "]", "aliases expanded"},
		{wide.String(), "more than 5000 keys"},
		{strings.Repeat(" ", yamldoc.MaxBytes+1), "larger than 8 MiB"},
	} {
		err := yamldoc.Unmarshal([]byte(c.file), new(account))
		if !errors.Is(err, rackwright.ErrInvalid) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%.40q: got %v, want %q", c.file, err, c.want)
		}
	}
}

func TestReadFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file.yaml")
	if _, err := yamldoc.ReadFile(path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("missing file: %v", err)
	}
	for size, want := range map[int]error{yamldoc.MaxBytes: nil, yamldoc.MaxBytes + 1: rackwright.ErrInvalid} {
		if err := os.WriteFile(path, make([]byte, size), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := yamldoc.ReadFile(path); !errors.Is(err, want) {
			t.Errorf("%d bytes: got %v, want %v", size, err, want)
		}
	}
}

func FuzzUnmarshal(f *testing.F) {
	for _, seed := range []string{"user: a\nport: 1", "a: &a [*a]", "<<: [1]", "? [a]\n: b", utf16LE("user: a"), aliasBomb()} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if err := yamldoc.Unmarshal(file, new(account)); err != nil && !errors.Is(err, rackwright.ErrInvalid) {
			t.Fatalf("error without a kind: %v", err)
		}
	})
}
