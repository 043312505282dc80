package cloudinit

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// cloud-init runs scripts in the byte order of their file names, and the runcmd
// key as a script named runcmd. These prefixes sort on either side of it.
const (
	runcmd       = "runcmd"
	beforeRuncmd = "early"
	afterRuncmd  = "script"
	maxNameBytes = 64
)

var ownPrefix = regexp.MustCompile(`^(` + beforeRuncmd + `|` + afterRuncmd + `)-\d{3}(-|$)`)

// rendersTo returns the piece's type, or the one that a template will have: ""
// if only the host can tell.
func (p *piece) rendersTo() Type {
	if p.typ != TypeTemplate {
		return p.typ
	}
	return detect(strings.TrimPrefix(p.text, templateMarker))
}

func (p *piece) isScript() bool { return strings.HasPrefix(string(p.rendersTo()), string(TypeScript)) }

// mayConfigure reports whether the piece can change the cloud-config.
func (p *piece) mayConfigure() bool {
	return slices.Contains([]Type{TypeCloudConfig, TypeJSONPatch, TypeInclude, TypeIncludeOnce, ""}, p.rendersTo())
}

func (p *piece) maySetRuncmd() bool {
	if p.config != nil {
		return p.config.get(runcmd) != nil
	}
	return p.mayConfigure()
}

// withFileNames names the pieces so that scripts run in order and none is
// written over another.
func withFileNames(pieces []*piece) []*piece {
	firstRuncmd := slices.IndexFunc(pieces, (*piece).maySetRuncmd)
	named := make([]*piece, len(pieces))
	count := 0
	for i, p := range pieces {
		c := *p
		named[i] = &c
		switch c.name = cleanName(p.name); {
		case p.config != nil:
			c.name = ""
		case p.isScript() || p.typ == TypeBoothook || p.typ == TypeTemplate:
			prefix := afterRuncmd
			if i < firstRuncmd {
				prefix = beforeRuncmd
			}
			count++
			c.name = strings.TrimRight(fmt.Sprintf("%s-%03d-%.*s", prefix, count, maxNameBytes, c.name), "-")
		}
	}
	return named
}

// inRunOrder sorts the scripts of a container as cloud-init would run them, on
// either side of the other parts, which hold the runcmd.
func inRunOrder(pieces []*piece) []*piece {
	var early, others, late []*piece
	fileName := make(map[*piece]string, len(pieces))
	for i, p := range pieces {
		fileName[p] = cmp.Or(cleanName(p.name), fmt.Sprintf("part-%03d", i+1))
		p.name = ownPrefix.ReplaceAllString(p.name, "")
		switch {
		case !p.isScript():
			others = append(others, p)
		case fileName[p] < runcmd:
			early = append(early, p)
		default:
			late = append(late, p)
		}
	}
	byName := func(a, b *piece) int { return cmp.Compare(fileName[a], fileName[b]) }
	slices.SortStableFunc(early, byName)
	slices.SortStableFunc(late, byName)
	return slices.Concat(early, others, late)
}

// cleanName keeps of a file name what cloud-init keeps.
func cleanName(name string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '/':
			return '_'
		case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', '0' <= r && r <= '9', strings.ContainsRune("_-.()", r):
			return r
		default:
			return -1
		}
	}, name)
}
