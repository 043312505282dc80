package cloudinit

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"net/mail"
	"net/textproto"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// The boundary is fixed, to keep output stable. A part that holds it is encoded.
const boundary = "==rackwright=="

var (
	mimeHeaders    = regexp.MustCompile(`^(From .*\n)?(([\w-]+:|[ \t]).*\n)*?(?i:content-type|mime-version):`)
	errLaunchIndex = errors.New("launch indexes are not supported; give each host its own user data")
	errBadMIME     = errors.New("the MIME headers are malformed; each is Name: value, and a blank line follows the last")

	// cloud-init takes the type of these parts from their content.
	retyped = []string{
		"", "text/plain", "text/x-not-multipart", "application/gzip", "application/gzip-compressed",
		"application/gzipped", "application/x-compress", "application/x-compressed", "application/x-gunzip",
		"application/x-gzip", "application/x-gzip-compressed",
	}
)

func isMIME(data string) bool {
	return mimeHeaders.MatchString(trimStart(asText(data[:min(len(data), 4096)])))
}

func (r *reader) message(data string, depth int) error {
	switch {
	case utf8.ValidString(data): // unlike cloud-init, Go's reader needs one kind of line end
		data = strings.ReplaceAll(asText(data), "\r\n", "\n")
	case data[0] >= 0xfe: // UTF-16; anything else has a binary part, to be left alone
		data = asText(data)
	}
	if data = trimStart(data); strings.HasPrefix(data, "From ") {
		_, data, _ = strings.Cut(data, "\n")
	}
	message, err := mail.ReadMessage(strings.NewReader(data))
	if err != nil {
		return errBadMIME
	}
	return r.entity(textproto.MIMEHeader(message.Header), message.Body, depth)
}

func (r *reader) entity(headers textproto.MIMEHeader, body io.Reader, depth int) error {
	typ, params, err := mime.ParseMediaType(cmp.Or(headers.Get("Content-Type"), "text/plain"))
	if err != nil && !errors.Is(err, mime.ErrInvalidMediaParameter) {
		return errBadMIME
	}
	if headers.Get("Launch-Index") != "" {
		return errLaunchIndex
	}
	data, err := decodeBody(headers.Get("Content-Transfer-Encoding"), body)
	if err != nil {
		return err
	}
	if strings.HasPrefix(typ, "multipart/") {
		return r.multipart(data, params["boundary"], depth)
	}
	if slices.Contains(retyped, typ) || Type(typ) == TypeScript && detect(data) != "" {
		typ = ""
	}
	_, disposition, _ := mime.ParseMediaType(headers.Get("Content-Disposition"))
	return r.part(header{
		typ:       Type(typ),
		name:      cmp.Or(disposition["filename"], params["name"]),
		mergeRule: cmp.Or(headers.Get("Merge-Type"), headers.Get("X-Merge-Type")),
	}, data, depth)
}

func (r *reader) multipart(data, boundary string, depth int) error {
	if err := r.admit(data, depth); err != nil {
		return err
	}
	// cloud-init does without the closing boundary, so supply one.
	lineEnd := "\n"
	if strings.Contains(data, "--"+boundary+"\r\n") {
		lineEnd = "\r\n"
	}
	parts := multipart.NewReader(strings.NewReader(data+lineEnd+"--"+boundary+"--"+lineEnd), boundary)
	for number := 1; ; number++ {
		part, err := parts.NextRawPart()
		switch {
		case err != nil && number == 1 && (boundary == "" || errors.Is(err, io.EOF)):
			return errors.New("the MIME document has no parts; its boundary must match the lines between them")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			err = errBadMIME
		default:
			err = r.entity(part.Header, part, depth+1)
		}
		if err != nil {
			return within(fmt.Sprintf("MIME part %d", number), err)
		}
	}
}

func decodeBody(encoding string, body io.Reader) (string, error) {
	raw, err := io.ReadAll(body)
	if err != nil {
		return "", errBadMIME
	}
	switch strings.ToLower(encoding) {
	case "", "7bit", "8bit", "binary":
	case "base64":
		unpadded := strings.TrimRight(strings.Join(strings.Fields(string(raw)), ""), "=")
		raw, err = base64.RawStdEncoding.DecodeString(unpadded)
	case "quoted-printable":
		raw, err = io.ReadAll(quotedprintable.NewReader(strings.NewReader(string(raw))))
	default:
		return "", errors.New("the Content-Transfer-Encoding is not one of 7bit, 8bit, base64 and quoted-printable")
	}
	if err != nil {
		return "", errors.New("the content does not match its Content-Transfer-Encoding")
	}
	return string(raw), nil
}

// writeMultipart frames the parts by hand: mime/multipart would change the case
// of MIME-Version and spend a byte a line on CRLF.
func writeMultipart(pieces []*piece) string {
	var out strings.Builder
	out.WriteString("Content-Type: multipart/mixed; boundary=\"" + boundary + "\"\nMIME-Version: 1.0\n")
	for _, p := range pieces {
		out.WriteString("\n--" + boundary + "\nContent-Type: " + string(p.typ) + "\n")
		if p.name != "" {
			out.WriteString("Content-Disposition: attachment; filename=\"" + p.name + "\"\n")
		}
		if p.mergeRule != "" {
			out.WriteString("Merge-Type: " + p.mergeRule + "\n")
		}
		writeBody(&out, p.content())
	}
	out.WriteString("\n--" + boundary + "--\n")
	return out.String()
}

// writeBody encodes all but plain ASCII, since cloud-init drops any other raw part.
func writeBody(out *strings.Builder, content string) {
	if isPlainASCII(content) && !strings.Contains(content, boundary) {
		out.WriteString("\n")
		out.WriteString(content)
		return
	}
	out.WriteString("Content-Transfer-Encoding: base64\n\n")
	for line := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, []byte(content)), 76) {
		out.Write(line)
		out.WriteByte('\n')
	}
}

func isPlainASCII(text string) bool {
	for i := range len(text) {
		if c := text[i]; c > '~' || c < ' ' && c != '\n' && c != '\t' {
			return false
		}
	}
	return true
}
