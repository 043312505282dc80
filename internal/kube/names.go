package kube

import (
	"errors"
	"regexp"
	"strings"
)

var (
	dnsLabel  = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`)
	labelText = regexp.MustCompile(`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`)
)

// IsDNSLabel reports whether s can name a namespace or a service.
func IsDNSLabel(s string) bool { return len(s) <= 63 && dnsLabel.MatchString(s) }

// IsDNSSubdomain reports whether s can name a node or most other objects.
func IsDNSSubdomain(s string) bool {
	for part := range strings.SplitSeq(s, ".") {
		if !dnsLabel.MatchString(part) {
			return false
		}
	}
	return len(s) <= 253
}

// CheckKey says what is wrong with the key of a label, annotation or taint.
func CheckKey(key string) error {
	name := key
	if prefix, rest, found := strings.Cut(key, "/"); found {
		if name = rest; !IsDNSSubdomain(prefix) {
			return errors.New(`the part of a key before "/" must be a lower-case DNS name, like "example.com"`)
		}
	}
	if len(name) > 63 || !labelText.MatchString(name) {
		return errors.New(`a key must be 1 to 63 letters, digits, "-", "_" or ".", with a letter or digit at each end`)
	}
	return nil
}

// CheckValue says what is wrong with the value of a label or taint.
func CheckValue(value string) error {
	if value != "" && (len(value) > 63 || !labelText.MatchString(value)) {
		return errors.New(`a value must be at most 63 letters, digits, "-", "_" or ".", with a letter or digit at each end`)
	}
	return nil
}
