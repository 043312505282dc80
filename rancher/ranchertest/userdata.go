package ranchertest

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"strings"
)

const (
	maxUserDataBytes = 64 << 20 // over all layers
	maxUserDataDepth = 16
)

// shellScripts returns the scripts that cloud-init would run, in part order.
func shellScripts(userData []byte) ([]string, error) {
	u := unpacker{budget: maxUserDataBytes}
	err := u.document(userData, 0)
	return u.scripts, err
}

type unpacker struct {
	scripts []string
	budget  int64
}

func (u *unpacker) read(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, u.budget+1))
	if u.budget -= int64(len(data)); u.budget < 0 {
		return nil, fmt.Errorf("the user data unpacks to more than %d MiB", maxUserDataBytes>>20)
	}
	return data, err
}

func (u *unpacker) document(data []byte, depth int) error {
	switch {
	case bytes.HasPrefix(data, []byte("#!")):
		u.scripts = append(u.scripts, string(data))
	case bytes.HasPrefix(data, []byte{0x1f, 0x8b}):
		unzipped, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return err
		}
		return u.part(nil, unzipped, depth+1)
	case bytes.Contains(bytes.ToLower(data[:min(len(data), 4096)]), []byte("mime-version:")):
		if message, err := mail.ReadMessage(bytes.NewReader(data)); err == nil {
			return u.part(textproto.MIMEHeader(message.Header), message.Body, depth+1)
		}
	}
	return nil
}

func (u *unpacker) part(header textproto.MIMEHeader, body io.Reader, depth int) error {
	if depth > maxUserDataDepth {
		return fmt.Errorf("the user data nests more than %d deep", maxUserDataDepth)
	}
	mediaType, parameters, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if strings.HasPrefix(mediaType, "multipart/") {
		return u.parts(multipart.NewReader(body, parameters["boundary"]), depth)
	}
	if strings.EqualFold(header.Get("Content-Transfer-Encoding"), "base64") {
		body = base64.NewDecoder(base64.StdEncoding, body)
	}
	data, err := u.read(body)
	if err != nil || mediaType == "text/cloud-config" {
		return err
	}
	return u.document(data, depth)
}

func (u *unpacker) parts(reader *multipart.Reader, depth int) error {
	for {
		part, err := reader.NextPart()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return errors.New("the user data is not well-formed MIME") // the cause would quote it
		}
		if err := u.part(part.Header, part, depth+1); err != nil {
			return err
		}
	}
}
