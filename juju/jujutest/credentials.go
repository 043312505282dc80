package jujutest

import (
	"maps"
	"slices"
	"strings"
)

type credentialKey struct{ cloud, owner, name string }

func parseCredentialTag(tag string) credentialKey {
	parts := strings.Split(strings.TrimPrefix(tag, "cloudcred-"), "_")
	if len(parts) != 3 {
		return credentialKey{}
	}
	unescape := strings.NewReplacer("%5f", "_").Replace
	return credentialKey{unescape(parts[0]), unescape(parts[1]), unescape(parts[2])}
}

func (k credentialKey) tag() string {
	if k.name == "" {
		return ""
	}
	escape := strings.NewReplacer("_", "%5f").Replace
	return "cloudcred-" + strings.Join([]string{escape(k.cloud), escape(k.owner), escape(k.name)}, "_")
}

type credentialContent struct {
	AuthType   string            `json:"auth-type"`
	Attributes map[string]string `json:"attrs,omitempty"`
}

type credential struct {
	credentialContent
	invalid bool
	models  map[*model]bool
}

type taggedCredential struct {
	Tag        string            `json:"tag"`
	Credential credentialContent `json:"credential"`
}

type taggedCredentials struct {
	Credentials []taggedCredential `json:"credentials"`
}

// storeCredential overwrites, whichever method it serves.
func (c *call) storeCredential(given taggedCredential) *Error {
	key := parseCredentialTag(given.Tag)
	switch target := c.clouds[key.cloud]; {
	case key.name == "":
		return errorf("", "%q is not a valid cloudcred tag", given.Tag)
	case !c.user.manages(key.owner):
		return denied()
	case target == nil:
		return notFound("cloud %q", key.cloud)
	case !slices.Contains(target.AuthTypes, given.Credential.AuthType):
		return errorf("not supported", "validating credential %q: supported auth-types %q, %q not supported", key.name, target.AuthTypes, given.Credential.AuthType)
	}
	if c.credentials[key] == nil {
		c.credentials[key] = &credential{models: map[*model]bool{}}
	}
	c.credentials[key].credentialContent, c.credentials[key].invalid = given.Credential, false
	return nil
}

func (c *call) addCredentials(params taggedCredentials) (errorResults, *Error) {
	return eachError(params.Credentials, c.storeCredential)
}

type updateResult struct {
	Tag   string `json:"tag"`
	Error *Error `json:"error,omitempty"`
}

func (c *call) updateCredentials(params taggedCredentials) (results[updateResult], *Error) {
	return each(params.Credentials, func(given taggedCredential) updateResult { return updateResult{given.Tag, c.storeCredential(given)} })
}

func (c *call) revokeCredentials(params struct {
	Credentials []entity `json:"credentials"`
}) (errorResults, *Error) {
	return eachError(params.Credentials, func(e entity) *Error {
		key := parseCredentialTag(e.Tag)
		if !c.user.manages(key.owner) {
			return denied()
		}
		if found := c.credentials[key]; found != nil && len(found.models) > 0 {
			return errorf("", "cannot revoke credential %s: it is still used by %d model(s)", e.Tag, len(found.models))
		}
		delete(c.credentials, key)
		return nil
	})
}

type credentialName struct {
	Cloud string `json:"cloud-name"`
	Name  string `json:"credential-name"`
}

type modelAccess struct {
	Model  string `json:"model"`
	Access string `json:"access"`
}

type credentialInfo struct {
	Content struct {
		credentialContent
		Name  string `json:"name"`
		Cloud string `json:"cloud"`
		Valid bool   `json:"valid"`
	} `json:"content"`
	Models []modelAccess `json:"models,omitempty"`
}

func (c *call) credentialContents(params struct {
	Names   []credentialName `json:"credentials"`
	Secrets bool             `json:"include-secrets"`
}) (results[result[credentialInfo]], *Error) {
	if len(params.Names) == 0 {
		for key := range c.credentials {
			if key.owner == c.user.name {
				params.Names = append(params.Names, credentialName{key.cloud, key.name})
			}
		}
	}
	return each(params.Names, func(name credentialName) result[credentialInfo] {
		found := c.credentials[credentialKey{name.Cloud, c.user.name, name.Name}]
		if found == nil {
			return result[credentialInfo]{Error: notFound("cloud credential %q", name.Cloud+"/"+c.user.name+"/"+name.Name)}
		}
		var info credentialInfo
		content := &info.Content
		content.Name, content.Cloud, content.Valid = name.Name, name.Cloud, !found.invalid
		content.AuthType, content.Attributes = found.AuthType, maps.Clone(found.Attributes)
		if !params.Secrets {
			for _, hidden := range []string{"maas-oauth", "client-key", "password", "Token"} {
				delete(content.Attributes, hidden)
			}
		}
		for m := range found.models {
			info.Models = append(info.Models, modelAccess{m.name, "admin"})
		}
		slices.SortFunc(info.Models, func(a, b modelAccess) int { return strings.Compare(a.Model, b.Model) })
		return result[credentialInfo]{Result: &info}
	})
}
