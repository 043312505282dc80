package audit

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rackwright/rackwright/internal/testenv"
)

const module = "github.com/rackwright/rackwright"

type listedPackage struct {
	ImportPath, Dir, Export string
	GoFiles                 []string
	Imports, Deps           []string
	Module                  struct{ Path string }
}

// local is the package's path within the module, or "." for the root.
func local(importPath string) (string, bool) {
	rest, ok := strings.CutPrefix(importPath+"/", module+"/")
	return path.Clean(rest), ok
}

var listPackages = sync.OnceValues(func() (map[string]listedPackage, error) {
	command := exec.Command("go", "list", "-deps", "-export", "-json=ImportPath,Dir,Export,GoFiles,Imports,Deps,Module", "./...")
	command.Dir = testenv.Root()
	output, err := command.Output()
	packages := map[string]listedPackage{}
	for decoder := json.NewDecoder(bytes.NewReader(output)); err == nil && decoder.More(); {
		var p listedPackage
		err = decoder.Decode(&p)
		packages[p.ImportPath] = p
	}
	return packages, err
})

func packages(t *testing.T) map[string]listedPackage {
	t.Helper()
	all, err := listPackages()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	return all
}

func isInternal(name string) bool { return slices.Contains(strings.Split(name, "/"), "internal") }

// mayImport is the diagram in docs/architecture.md: the public packages that each
// may import, beside the root. A new public package must be added here.
var mayImport = map[string][]string{
	".":                   {},
	"cloudinit":           {},
	"maas":                {},
	"incus":               {},
	"juju":                {},
	"rancher":             {"cloudinit"},
	"juju/kube":           {"juju"},
	"workflow":            {"cloudinit", "maas", "incus", "juju", "juju/kube", "rancher"},
	"workflow/openstack":  {"cloudinit", "rancher", "workflow"},
	"maas/maastest":       {"maas"},
	"incus/incustest":     {"incus"},
	"juju/jujutest":       {"juju", "juju/kube"},
	"rancher/ranchertest": {"rancher", "cloudinit"},
}

func TestImportsRunDownward(t *testing.T) {
	for _, p := range packages(t) {
		name, ours := local(p.ImportPath)
		if !ours {
			continue
		}
		allowed, public := mayImport[name]
		example := strings.HasPrefix(name, "examples/")
		if !public && !example && !isInternal(name) {
			t.Errorf("%s has no place in the architecture", name)
		}
		for _, imported := range p.Imports {
			target, ours := local(imported)
			switch {
			case !ours:
			case example && isInternal(target):
				t.Errorf("%s imports %s, so it cannot be copied", name, target)
			case name == ".":
				t.Errorf("the root imports %s", target)
			case example || target == "." || isInternal(target):
			case !slices.Contains(allowed, target) && !strings.HasPrefix(name, target+"/internal/"):
				t.Errorf("%s must not import %s", name, target)
			}
		}
	}
}

func TestPublicPackagesLinkOnlyWhatTheyShould(t *testing.T) {
	all := packages(t)
	mostModules := map[string]int{"maas": 5, "workflow": 8}
	for name := range mayImport {
		p, found := all[path.Join(module, name)]
		if !found {
			t.Errorf("%s is missing", name)
		}
		modules := map[string]bool{}
		for _, dependency := range p.Deps {
			if from := all[dependency].Module.Path; from != "" && from != module {
				modules[from] = true
			}
			if dependency == "testing" || strings.Contains(dependency, "gophercloud") && name != "workflow/openstack" ||
				name == "cloudinit" && dependency == "os/exec" {
				t.Errorf("%s links %s", name, dependency)
			}
		}
		if most, bounded := mostModules[name]; bounded {
			if t.Logf("%s links %d other modules", name, len(modules)); len(modules) > most {
				t.Errorf("%s links more than %d: %v", name, most, modules)
			}
		}
	}
}
