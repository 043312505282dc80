package cloudinit

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// Platform is what will carry the user data to the host. It sets the size limit
// and whether gzip is possible. The zero value has no limit.
type Platform string

// The platforms whose limits are known.
const (
	// MAAS has no limit of its own.
	MAAS Platform = "maas"
	// OpenStack takes 49,149 bytes, which is 65,535 after base64.
	OpenStack Platform = "openstack"
	// Incus takes text only, so no gzip. A request holds 1 MiB, of which user
	// data may fill 960 KiB once escaped as JSON.
	Incus Platform = "incus"
	// EC2 takes 16,384 bytes.
	EC2 Platform = "ec2"
)

var platformLimits = map[Platform]int{"": 0, MAAS: 0, OpenStack: 49_149, Incus: 960 << 10, EC2: 16 << 10}

// RenderOptions adjusts [UserData.Render].
type RenderOptions struct {
	Platform Platform
	// Gzip compresses always. Without it, a document is compressed only if it
	// is over the limit and the platform takes gzip.
	Gzip bool
	// MaxBytes, if not zero, is a further limit on the result.
	MaxBytes int
}

// Validate reports all that is wrong with the options.
func (o RenderOptions) Validate() error {
	var problems input.Problems
	if _, known := platformLimits[o.Platform]; !known {
		problems.Addf("Platform", "%q is not one of maas, openstack, incus and ec2; for another, leave it empty and set MaxBytes", o.Platform)
	}
	if o.Gzip && o.Platform == Incus {
		problems.Addf("Gzip", "Incus stores user data as text, so it cannot take gzip")
	}
	if o.MaxBytes < 0 {
		problems.Addf("MaxBytes", "must not be negative")
	}
	return problems.Err(system, "render user data")
}

// Render returns the document to give the platform, not yet base64-encoded. One
// cloud-config or script comes out bare, and anything more as a MIME multipart.
// Empty user data gives the empty secret.
//
// The same parts always give the same bytes. The result is kept, so rendering
// again costs next to nothing.
func (u UserData) Render(options RenderOptions) (rackwright.Secret, error) {
	if err := options.Validate(); err != nil || u.IsZero() {
		return rackwright.Secret{}, err
	}
	document, err := u.state.plain()
	if err != nil {
		return rackwright.Secret{}, err
	}
	size, limit := options.measure(document.Reveal())
	how := ""
	if options.Gzip || size > limit && options.Platform != Incus {
		document, how = u.state.compressed(), " even with gzip"
		size, limit = options.measure(document.Reveal())
	}
	if size > limit {
		var problems input.Problems
		problems.Addf("", "it takes %d bytes%s, and the limit is %d; have the host download large files, or use Include", size, how, limit)
		return rackwright.Secret{}, problems.Err(system, "render user data")
	}
	return document, nil
}

// measure returns the document's size and the limit that it must meet.
func (o RenderOptions) measure(document string) (size, limit int) {
	size, limit = len(document), platformLimits[o.Platform]
	if o.MaxBytes > 0 && size > o.MaxBytes && (limit == 0 || o.MaxBytes < limit) {
		return size, o.MaxBytes
	}
	const longestEscape = len(`\u003c`)
	if o.Platform == Incus && size*longestEscape > limit {
		escaped, _ := json.Marshal(document) // a string always encodes
		size = len(escaped)
	}
	if limit == 0 {
		return size, size
	}
	return size, limit
}

func assemble(pieces []*piece) (string, error) {
	problems := problemsOf(pieces)
	checkHandled(pieces, problems)
	if len(pieces) > maxParts {
		problems.Add("", errTooMany)
	}
	if problems.Err("", "") == nil {
		var err error
		pieces, err = mergeConfigs(withFileNames(pieces))
		problems.Add("", err)
	}
	if err := problems.Err(system, "check user data"); err != nil {
		return "", err
	}
	if p := pieces[0]; len(pieces) == 1 && p.mergeRule == "" && slices.Contains([]Type{TypeCloudConfig, TypeScript, TypeTemplate}, p.typ) {
		// cloud-init takes any document with these words near its start for mail.
		if bare := p.content(); !strings.Contains(strings.ToLower(bare[:min(len(bare), 4096)]), "mime-version:") {
			return bare, nil
		}
	}
	return writeMultipart(pieces), nil
}

// checkHandled reports parts of a type that nothing before them could handle.
func checkHandled(pieces []*piece, problems *input.Problems) {
	for i, p := range pieces {
		switch {
		case p.typ == TypePartHandler || p.typ == TypeInclude || p.typ == TypeIncludeOnce:
			return
		case p.err == nil && !slices.Contains(knownTypes, string(p.typ)):
			problems.Addf(p.label(i, len(pieces)), "cloud-init ignores the type %s unless a part handler comes before it%s",
				p.typ, input.DidYouMean(string(p.typ), knownTypes))
		}
	}
}

// A gzip writer holds about a megabyte of tables.
var compressors = sync.Pool{New: func() any {
	writer, _ := gzip.NewWriterLevel(nil, gzip.BestCompression) // the level is valid
	return writer
}}

func compress(document string) string {
	var out strings.Builder
	writer := compressors.Get().(*gzip.Writer)
	defer compressors.Put(writer)
	writer.Reset(&out)
	_, _ = io.WriteString(writer, document) // a Builder cannot fail
	_ = writer.Close()
	return out.String()
}
