package yamldoc

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

var standardTags = []string{
	"!!binary", "!!bool", "!!float", "!!int", "!!map", "!!merge", "!!null",
	"!!omap", "!!pairs", "!!seq", "!!set", "!!str", "!!timestamp",
}

// budget is what a document may still expand to.
type budget struct{ values, bytes int }

func checkLimits(root *yaml.Node) error {
	// Escapes and UTF-16 can make text half as long again as its file.
	left := budget{values: MaxValues, bytes: 2 * MaxBytes}
	return left.spend(root, 1)
}

// spend follows aliases, so an alias that holds itself ends at the depth limit.
func (b *budget) spend(node *yaml.Node, depth int) error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	b.values--
	b.bytes -= len(node.Value)
	switch {
	case depth > MaxDepth:
		return Errorf(node.Line, "values are nested more than %d deep, or an alias holds itself", MaxDepth)
	case b.values < 0 || b.bytes < 0:
		return Errorf(node.Line, "with its aliases expanded, the document exceeds %d values or %d MiB", MaxValues, 2*MaxBytes>>20)
	case node.Kind == yaml.MappingNode && len(node.Content) > 2*MaxKeys:
		return Errorf(node.Line, "a mapping has more than %d keys", MaxKeys)
	case node.Style&yaml.TaggedStyle != 0 && !slices.Contains(standardTags, node.Tag):
		// The decoder would drop the tag, turning the password !abc into "".
		return Errorf(node.Line, "a value starts with !, which YAML reads as a tag; put it in quotes")
	}
	for _, child := range node.Content {
		if err := b.spend(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}
