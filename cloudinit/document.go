package cloudinit

import (
	"strings"

	"github.com/rackwright/rackwright"
)

// Type is the MIME type of a part. Any other type needs a [TypePartHandler] part
// that handles it.
type Type string

// The part types that cloud-init knows.
const (
	// TypeCloudConfig is YAML configuration.
	TypeCloudConfig Type = "text/cloud-config"
	// TypeScript runs at the end of the instance's first boot.
	TypeScript Type = "text/x-shellscript"
	// TypeScriptPerBoot runs on every boot, before the ordinary scripts.
	TypeScriptPerBoot Type = "text/x-shellscript-per-boot"
	// TypeScriptPerInstance runs once per instance, before the ordinary scripts.
	TypeScriptPerInstance Type = "text/x-shellscript-per-instance"
	// TypeScriptPerOnce runs once, and not again on a clone of the disk.
	TypeScriptPerOnce Type = "text/x-shellscript-per-once"
	// TypeBoothook is a script that runs early in every boot.
	TypeBoothook Type = "text/cloud-boothook"
	// TypeTemplate is a Jinja template of a cloud-config or a script.
	TypeTemplate Type = "text/jinja2"
	// TypeJSONPatch is a JSON Patch on the cloud-config of the parts before it.
	TypeJSONPatch Type = "text/cloud-config-jsonp"
	// TypeArchive is a YAML list of parts. It is unpacked when added.
	TypeArchive Type = "text/cloud-config-archive"
	// TypeInclude lists URLs of more user data, one a line, for the host to fetch.
	TypeInclude Type = "text/x-include-url"
	// TypeIncludeOnce is TypeInclude for URLs that work only once.
	TypeIncludeOnce Type = "text/x-include-once-url"
	// TypePartHandler is Python code that handles parts of other types.
	TypePartHandler Type = "text/part-handler"
)

// Document is one part of any type, as text.
type Document struct {
	// Type is found from the content's first line if it is empty.
	Type Type
	// Name is optional. It ends up in the file name on the host, and has no
	// effect on order.
	Name string
	// Content needs no marker line, such as #cloud-config, if Type is set.
	Content rackwright.Secret
	// MergeType is a merge rule in cloud-init's own syntax. A cloud-config that
	// has one, here or in a merge_how key, is merged on the host by that rule.
	MergeType string
}

func (d Document) pieces() []*piece {
	if d == (Document{}) {
		return nil
	}
	return read(d.Type, d.Name, d.MergeType, d.Content.Reveal())
}

// Script returns a script that runs as root at the end of the first boot. The
// text must start with #!. The name is optional, as in [Document].
func Script(name, text string) UserData { return fromPieces(read(TypeScript, name, "", text)) }

// YAML returns a cloud-config, with or without its #cloud-config line. Values
// keep the meaning that cloud-init's YAML 1.1 parser gives them.
func YAML(text string) UserData { return fromPieces(read(TypeCloudConfig, "", "", text)) }

// Include returns a part that makes the host fetch more user data.
func Include(urls ...string) UserData {
	if len(urls) == 0 {
		return UserData{}
	}
	return fromPieces(read(TypeInclude, "", "", strings.Join(urls, "\n")+"\n"))
}

func read(typ Type, name, mergeRule, text string) []*piece {
	pieces, err := unpack(header{typ: typ, name: name, mergeRule: mergeRule}, text)
	if err != nil {
		return []*piece{{name: name, err: err}}
	}
	return pieces
}

const (
	configMarker      = "#cloud-config"
	templateMarker    = "## template: jinja"
	boothookMarker    = "#cloud-boothook"
	patchMarker       = "#cloud-config-jsonp"
	includeMarker     = "#include"
	includeOnceMarker = "#include-once"
)

// markers has each marker before those that are a prefix of it.
var markers = []struct {
	prefix string
	typ    Type
}{
	{"#cloud-config-archive", TypeArchive},
	{patchMarker, TypeJSONPatch},
	{configMarker, TypeCloudConfig},
	{boothookMarker, TypeBoothook},
	{templateMarker, TypeTemplate},
	{includeOnceMarker, TypeIncludeOnce},
	{includeMarker, TypeInclude},
	{"#part-handler", TypePartHandler},
	{"#!", TypeScript},
}

var knownTypes = []string{
	string(TypeCloudConfig), string(TypeScript), string(TypeScriptPerBoot), string(TypeScriptPerInstance),
	string(TypeScriptPerOnce), string(TypeBoothook), string(TypeTemplate), string(TypeJSONPatch),
	string(TypeArchive), string(TypeInclude), string(TypeIncludeOnce), string(TypePartHandler),
}

// detect returns the type that the text's marker gives it, or "".
func detect(text string) Type {
	for _, marker := range markers {
		if _, found := cutMarker(text, marker.prefix); found {
			return marker.typ
		}
	}
	return ""
}

// cutMarker returns what follows the marker, or all the text if it has none.
func cutMarker(text, marker string) (rest string, found bool) {
	text = trimStart(text)
	if len(text) < len(marker) || !strings.EqualFold(text[:len(marker)], marker) {
		return text, false
	}
	return trimStart(text[len(marker):]), true
}

func trimStart(text string) string { return strings.TrimLeft(text, " \t\r\n\ufeff\u00a0\u200b") }
