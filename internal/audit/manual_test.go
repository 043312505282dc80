package audit

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rackwright/rackwright/internal/testenv"
)

var (
	goBlock      = regexp.MustCompile("(?ms)^```go\n(.*?)^```$")
	markdownLink = regexp.MustCompile(`\]\(([^):#\s]+)(#[^)]*)?\)`)
	codeSpan     = regexp.MustCompile("(?s)```.*?```|`[^`]*`")
)

func pages(t *testing.T) map[string]string {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(testenv.Root(), "docs", "*.md"))
	if err != nil {
		t.Fatal(err)
	}
	texts := map[string]string{}
	for _, name := range append(names, filepath.Join(testenv.Root(), "README.md")) {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		texts[name] = string(text)
	}
	return texts
}

func TestLinksResolveAndEveryPageIsListed(t *testing.T) {
	texts := pages(t)
	readme := filepath.Join(testenv.Root(), "README.md")
	for name, text := range texts {
		if name != readme && !strings.Contains(texts[readme], "(docs/"+filepath.Base(name)+")") {
			t.Errorf("the README does not list %s", filepath.Base(name))
		}
		for _, link := range markdownLink.FindAllStringSubmatch(codeSpan.ReplaceAllString(text, ""), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(name), link[1])); err != nil {
				t.Errorf("%s: %v", filepath.Base(name), err)
			}
		}
	}
}

// snippetScope is what a snippet with no package clause may take for granted.
const snippetScope = `
var (
	maasClient    *maas.Client
	rancherClient *rancher.Client
	incusClient   *incus.Client
	jujuClient    *juju.Client
	cloud         *openstack.Cloud
	t             *testing.T
)
`

var standardImports = []string{
	"bytes", "context", "crypto/tls", "encoding/json", "errors", "fmt", "io", "log", "log/slog", "maps", "net", "net/http",
	"net/netip", "net/url", "os", "os/exec", "slices", "strings", "sync", "testing", "testing/synctest", "time", "github.com/jarcoal/httpmock",
}

// TestSnippetsCompile builds every Go block of the manual. A block with no
// package clause is the body of a function that has a ctx and returns an error.
func TestSnippetsCompile(t *testing.T) {
	root := testenv.Root()
	var overlay []string
	add := func(dir, source string) {
		name := fmt.Sprintf("snippet%d.go", len(overlay))
		file := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
		overlay = append(overlay, fmt.Sprintf("%q: %q", filepath.Join(root, dir, name), file))
	}
	targets := []string{"./docs/snippets"}
	add(targets[0], withImports(t, snippetScope))
	for name, text := range pages(t) {
		for _, match := range goBlock.FindAllStringSubmatchIndex(text, -1) {
			source := fmt.Sprintf("//line %s:%d\n%s", name, 1+strings.Count(text[:match[2]], "\n"), text[match[2]:match[3]])
			if regexp.MustCompile(`(?m)^package `).MatchString(source) {
				targets = append(targets, fmt.Sprint("./docs/program", len(targets)))
				add(targets[len(targets)-1], source)
			} else {
				add(targets[0], withImports(t, asFunction(t, source)))
			}
		}
	}
	if len(targets) < 2 || len(overlay) == len(targets) {
		t.Fatal("found no program, or no snippet, in the manual")
	}
	overlayFile := filepath.Join(t.TempDir(), "overlay.json")
	if err := os.WriteFile(overlayFile, []byte(`{"Replace": {`+strings.Join(overlay, ",")+`}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), "go", append([]string{"build", "-overlay", overlayFile}, targets...)...)
	command.Dir = root
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	t.Logf("%d snippets", len(overlay)-1)
}

func parseDeclarations(t *testing.T, source string) *ast.File {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "", "package snippets\n"+source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// asFunction also adds a use of each variable that the snippet declares.
func asFunction(t *testing.T, snippet string) string {
	t.Helper()
	head := "func _(ctx context.Context) error {\n{\n" + snippet
	const tail = "}\nreturn nil\n}\n"
	file := parseDeclarations(t, head+tail)
	var uses strings.Builder
	for _, statement := range file.Decls[0].(*ast.FuncDecl).Body.List[0].(*ast.BlockStmt).List {
		if assignment, ok := statement.(*ast.AssignStmt); ok && assignment.Tok == token.DEFINE {
			for _, variable := range assignment.Lhs {
				if name := variable.(*ast.Ident).Name; name != "_" {
					fmt.Fprintf(&uses, "_ = %s\n", name)
				}
			}
		}
	}
	return head + uses.String() + tail
}

func withImports(t *testing.T, source string) string {
	t.Helper()
	qualifiers := map[string]bool{}
	ast.Inspect(parseDeclarations(t, source), func(node ast.Node) bool {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			if name, ok := selector.X.(*ast.Ident); ok {
				qualifiers[name.Name] = true
			}
		}
		return true
	})
	var imports strings.Builder
	add := func(importPath string) {
		if qualifiers[path.Base(importPath)] {
			fmt.Fprintf(&imports, "import %q\n", importPath)
		}
	}
	for _, importPath := range standardImports {
		add(importPath)
	}
	for name := range mayImport {
		add(path.Join(module, name))
	}
	return "package snippets\n" + imports.String() + source
}
