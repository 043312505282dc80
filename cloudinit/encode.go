package cloudinit

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rackwright/rackwright/internal/input"
)

// form is the shape that a field must have, and how to say so.
type form struct {
	pattern *regexp.Regexp
	want    string
}

func newForm(pattern, want string) form { return form{regexp.MustCompile(`^(` + pattern + `)$`), want} }

const accountName = `[\w][\w.@-]*\$?`

var (
	hostForm     = newForm(`[A-Za-z0-9]([A-Za-z0-9.-]{0,251}[A-Za-z0-9])?`, "a host name of letters, digits, hyphens and dots")
	wordForm     = newForm(`[^\s,]+`, "one name, without spaces or commas")
	lineForm     = newForm(`[^\x00\r\n]+`, "one line of text")
	fullNameForm = newForm(`[^\x00\r\n:]+`, "one line of text without a colon")
	accountForm  = newForm(accountName, "a name of letters, digits, dots, hyphens and underscores")
	ownerForm    = newForm(accountName+`(:`+accountName+`)?`, "user or user:group")
	pathForm     = newForm(`/[^\x00]*[^\x00/]`, "the absolute path of a file")
	hashForm     = newForm(`\$[\w./$=,+-]+`, `a hash in crypt form, as from "openssl passwd -6", not the password itself`)
	sshKeyForm   = newForm(`([^\r\n]+[ \t])?(ssh|ecdsa|sk)-[\w@.-]+[ \t]+[A-Za-z0-9+/]+=*([ \t][^\r\n]*)?`,
		`one public key on one line, such as "ssh-ed25519 AAAA... comment" from a .pub file`)
)

// encoder turns a Config into values and collects its problems. Messages never
// quote a field: a secret may have been put in the wrong one.
type encoder struct{ input.Problems }

func (c Config) encode() (*value, error) {
	var e encoder
	out := newMap()
	out.put("hostname", e.optional("Hostname", c.Hostname, hostForm))
	out.put("fqdn", e.optional("FQDN", c.FQDN, hostForm))
	out.put("timezone", e.optional("Timezone", c.Timezone, wordForm))
	out.put("locale", e.optional("Locale", c.Locale, wordForm))
	out.put("users", e.users(c))
	out.put("ssh_authorized_keys", e.words("SSHAuthorizedKeys", c.SSHAuthorizedKeys, sshKeyForm))
	out.put("package_update", flag(c.PackageUpdate))
	out.put("package_upgrade", flag(c.PackageUpgrade))
	out.put("packages", e.words("Packages", c.Packages, wordForm))
	out.put("write_files", each("Files", c.Files, func(field string, f File) *value { return e.file(field, f, c.Users) }))
	out.put("bootcmd", each("BootCommands", c.BootCommands, e.command))
	out.put(runcmd, each("RunCommands", c.RunCommands, e.command))

	certs := newMap()
	certs.put("trusted", each("CACerts", c.CACerts, e.certificate))
	out.put("ca_certs", certs)

	ntp := newMap()
	ntp.put("enabled", flag(len(c.NTPServers)+len(c.NTPPools) > 0))
	ntp.put("servers", e.words("NTPServers", c.NTPServers, wordForm))
	ntp.put("pools", e.words("NTPPools", c.NTPPools, wordForm))
	out.put("ntp", ntp)
	return out, e.Err(system, "check cloud-config")
}

func flag(set bool) *value {
	if !set {
		return nil
	}
	return newBool(true)
}

func each[T any](field string, items []T, encode func(field string, item T) *value) *value {
	list := newList()
	for i, item := range items {
		list.items = append(list.items, encode(fmt.Sprintf("%s[%d]", field, i), item))
	}
	return list
}

func (e *encoder) required(field, text string, f form) *value {
	if !utf8.ValidString(text) || !f.pattern.MatchString(text) {
		e.Addf(field, "must be %s", f.want)
	}
	return newText(text)
}

func (e *encoder) optional(field, text string, f form) *value {
	if text = strings.TrimSpace(text); text == "" {
		return nil
	}
	return e.required(field, text, f)
}

func (e *encoder) words(field string, words []string, f form) *value {
	return each(field, words, func(field, word string) *value { return e.required(field, input.Value(word), f) })
}

func (e *encoder) users(c Config) *value {
	users := each("Users", c.Users, e.user)
	switch {
	case len(c.Users) == 0 && c.OmitDefaultUser:
		e.Addf("OmitDefaultUser", "would leave no account to log in to; add Users")
	case len(c.Users) > 0 && !c.OmitDefaultUser:
		// Any users key replaces the image's list, and the default user with it.
		users.items = slices.Insert(users.items, 0, newText("default"))
	}
	return users
}

func (e *encoder) user(field string, u User) *value {
	out := newMap()
	out.put("name", e.required(field+".Name", strings.TrimSpace(u.Name), accountForm))
	out.put("gecos", e.optional(field+".FullName", u.FullName, fullNameForm))
	out.put("groups", e.words(field+".Groups", u.Groups, accountForm))
	out.put("shell", e.optional(field+".Shell", u.Shell, pathForm))
	out.put("sudo", e.optional(field+".Sudo", u.Sudo, lineForm))
	out.put("ssh_authorized_keys", e.words(field+".SSHAuthorizedKeys", u.SSHAuthorizedKeys, sshKeyForm))
	if hash := e.optional(field+".PasswordHash", u.PasswordHash.Reveal(), hashForm); hash != nil {
		out.put("hashed_passwd", hash)
		out.put("lock_passwd", newBool(false))
	}
	out.put("system", flag(u.System))
	return out
}

func (e *encoder) file(field string, f File, users []User) *value {
	out := newMap()
	out.put("path", e.required(field+".Path", f.Path, pathForm))
	if content := f.Content.Reveal(); utf8.ValidString(content) && !strings.Contains(content, "\x00") {
		out.put("content", newText(content))
	} else {
		out.put("encoding", newText("b64"))
		out.put("content", newText(base64.StdEncoding.EncodeToString([]byte(content))))
	}
	out.put("permissions", e.mode(field+".Mode", f.Mode))
	out.put("owner", e.optional(field+".Owner", f.Owner, ownerForm))
	out.put("append", flag(f.Append))
	// Files are written before users are created, and an unknown owner fails.
	owner, _, _ := strings.Cut(f.Owner, ":")
	out.put("defer", flag(f.Defer || slices.ContainsFunc(users, func(u User) bool { return u.Name == owner })))
	return out
}

func (e *encoder) mode(field string, mode fs.FileMode) *value {
	if mode == 0 {
		return nil
	}
	for bit, octal := range map[fs.FileMode]fs.FileMode{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if mode&bit != 0 {
			mode = mode&^bit | octal
		}
	}
	switch {
	case mode > 0o7777:
		e.Addf(field, "must hold only permission bits, such as 0o644")
	case slices.Contains([]fs.FileMode{600, 640, 644, 660, 664, 700, 750, 755, 775, 777}, mode):
		e.Addf(field, "%d is decimal; did you mean 0o%[1]d?", uint32(mode))
	}
	return newText(fmt.Sprintf("%04o", uint32(mode)))
}

func (e *encoder) command(field string, c Command) *value {
	words := c.args
	if words == nil {
		words = append(words, c.line)
	}
	if strings.TrimSpace(words[0].Reveal()) == "" {
		e.Addf(field, "is empty; make it with Shell or Exec")
	}
	list := newList()
	for _, word := range words {
		if !utf8.ValidString(word.Reveal()) || strings.Contains(word.Reveal(), "\x00") {
			e.Addf(field, "must be UTF-8 without NUL bytes; put binary data in a File")
		}
		list.items = append(list.items, newText(word.Reveal()))
	}
	if c.args == nil {
		return list.items[0]
	}
	return list
}

func (e *encoder) certificate(field, text string) *value {
	text = input.PEM(text)
	var clean []byte
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil {
			clean = append(clean, pem.EncodeToMemory(block)...)
		}
	}
	if len(clean) == 0 || strings.Count(string(clean), "-----BEGIN") != strings.Count(text, "-----BEGIN") {
		e.Addf(field, "must be PEM certificates and nothing else: not a path, and not a private key")
	}
	return newText(string(clean))
}
