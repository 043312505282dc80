package audit

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var secretName = regexp.MustCompile(`(?i)pass(word|phrase)?$|secret$|token$|(api|private|client)key(pem)?$|keypem$|userdata$|kubeconfig$|macaroons?$`)

// publicTypes returns every exported type of the public packages.
func publicTypes(t *testing.T) []*types.TypeName {
	t.Helper()
	all := packages(t)
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(importPath string) (io.ReadCloser, error) {
		return os.Open(all[importPath].Export)
	})
	var names []*types.TypeName
	for name := range mayImport {
		p, err := compiled.Import(path.Join(module, name))
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range p.Scope().Names() {
			if typeName, ok := p.Scope().Lookup(name).(*types.TypeName); ok && typeName.Exported() {
				names = append(names, typeName)
			}
		}
	}
	return names
}

// A Secret is safe wherever it stands, so what can leak is a credential held as
// plain text. This looks at all that fmt would print of each exported type:
// unexported fields too, but nothing behind an unexported pointer.
func TestCredentialsAreHeldAsSecrets(t *testing.T) {
	secrets, seen := 0, map[types.Type]bool{}
	var visit func(where string, typ types.Type)
	visit = func(where string, typ types.Type) {
		if seen[typ] {
			return
		}
		seen[typ] = true
		switch underlying := typ.Underlying().(type) {
		case *types.Struct:
			for field := range underlying.Fields() {
				if !strings.HasPrefix(field.Pkg().Path(), module) {
					return
				}
				if field.Type().String() == module+".Secret" {
					secrets++
				} else if secretName.MatchString(field.Name()) && isText(field.Type()) {
					t.Errorf("%s.%s is plain text; make it a rackwright.Secret", where, field.Name())
				}
				if _, pointer := field.Type().(*types.Pointer); field.Exported() || !pointer {
					visit(where+"."+field.Name(), field.Type())
				}
			}
		case interface{ Elem() types.Type }:
			visit(where, underlying.Elem())
		}
	}
	for _, name := range publicTypes(t) {
		visit(name.Pkg().Name()+"."+name.Name(), name.Type())
	}
	if secrets == 0 {
		t.Error("no Secret field was found, so the walk is broken")
	}
}

func isText(typ types.Type) bool {
	if slice, ok := typ.Underlying().(*types.Slice); ok {
		return isText(slice.Elem())
	}
	basic, ok := typ.Underlying().(*types.Basic)
	return ok && (basic.Kind() == types.String || basic.Kind() == types.Byte)
}

func TestPrintingMethodsRevealNothing(t *testing.T) {
	printing := regexp.MustCompile(`^(String|GoString|Format|Error|LogValue|Marshal(Text|JSON|YAML))$`)
	for name := range mayImport {
		p := packages(t)[path.Join(module, name)]
		for _, source := range p.GoFiles {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, source), nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for _, declaration := range file.Decls {
				method, ok := declaration.(*ast.FuncDecl)
				if !ok || method.Recv == nil || !printing.MatchString(method.Name.Name) {
					continue
				}
				receiver := strings.TrimPrefix(types.ExprString(method.Recv.List[0].Type), "*")
				for node := range ast.Preorder(method) {
					if selector, ok := node.(*ast.SelectorExpr); ok && selector.Sel.Name == "Reveal" && ast.IsExported(receiver) {
						t.Errorf("%s.%s.%s calls Reveal", name, receiver, method.Name.Name)
					}
				}
			}
		}
	}
}
