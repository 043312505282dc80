package kube

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rackwright/rackwright/internal/pipeline"
)

// Decode reads a JSON reply into result, unless that is nil. Its error never
// quotes the reply, which may hold a secret.
func Decode(client *pipeline.Client, request pipeline.Request, reply *pipeline.Reply, result any) error {
	if result == nil {
		return nil
	}
	err := json.Unmarshal(reply.Body, result, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err == nil {
		return nil
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return client.Unreadable(request, fmt.Sprintf("the reply has an unexpected value at %q", semantic.JSONPointer))
	}
	return client.Unreadable(request, "the reply is not JSON; check that the address is the API's")
}
