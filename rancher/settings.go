package rancher

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/http"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/pipeline"
	"github.com/rackwright/rackwright/internal/records"
)

// SettingService reads and writes the server's global settings.
type SettingService struct{ client *Client }

// Setting is one global setting, such as "server-url".
type Setting struct {
	Name string
	// Value is the one in force: the default, if none was set.
	Value   string
	Default string
	// FromEnvironment says that the server's environment fixes the value.
	FromEnvironment bool
}

type settingObject struct {
	ID      string `json:"id"`
	Value   string `json:"value"`
	Default string `json:"default"`
	Source  string `json:"source"`
}

func (o settingObject) setting() Setting {
	return Setting{Name: o.ID, Value: cmp.Or(o.Value, o.Default), Default: o.Default, FromEnvironment: o.Source == "env"}
}

// List yields every setting.
func (s *SettingService) List(ctx context.Context) iter.Seq2[Setting, error] {
	return listOf(func() ([]settingObject, error) {
		return records.Collect(collection[settingObject](ctx, s.client, get("list settings", nil, "v3", "settings")))
	}, settingObject.setting)
}

// Get returns one setting.
func (s *SettingService) Get(ctx context.Context, name string) (Setting, error) {
	return s.exchange(ctx, name, get("get setting "+name, nil, "v3", "settings", name), nil)
}

// Update sets a value, and "" restores the default. A setting that the
// server's environment fixes gives [rackwright.ErrConflict].
func (s *SettingService) Update(ctx context.Context, name, value string) (Setting, error) {
	request := pipeline.Request{Op: "update setting " + name, Method: http.MethodPut, Path: pipeline.Path("v3", "settings", name), Repeatable: true}
	setting, err := s.exchange(ctx, name, request, map[string]string{"value": value})
	if detail, ok := errors.AsType[*rackwright.Error](err); ok && detail.StatusCode == http.StatusMethodNotAllowed {
		detail.Kind = rackwright.ErrConflict
		detail.Message += "; change it in the server's environment or Helm values"
	}
	return setting, err
}

func (s *SettingService) exchange(ctx context.Context, name string, request pipeline.Request, body any) (Setting, error) {
	if name == "" {
		return Setting{}, invalid(request.Op, "the setting's name is empty")
	}
	var object settingObject
	if err := s.client.call(ctx, request, body, &object); err != nil {
		return Setting{}, err
	}
	if object.ID == "" {
		return Setting{}, s.client.pipeline.Unreadable(request, "the reply is not a setting; check that the address is Rancher's")
	}
	return object.setting(), nil
}
