package jujutest

import (
	"maps"
	"slices"
	"strings"
)

var modelOptions = map[string]Option{
	"automatically-retry-hooks":   {"boolean", "true"},
	"default-base":                {Type: "string"},
	"default-space":               {Type: "string"},
	"logging-config":              {"string", "<root>=INFO"},
	"num-provision-workers":       {"int", "16"},
	"resource-tags":               {Type: "string"},
	"update-status-hook-interval": {"string", "5m"},
}

// coerceModelConfig converts text for the keys that it knows, and keeps others.
func coerceModelConfig(given map[string]any) (map[string]any, *Error) {
	config := map[string]any{}
	for key, value := range given {
		text, isText := value.(string)
		switch {
		case key == "name" || key == "uuid" || key == "type" || key == "agent-version":
			return nil, errorf("", "cannot change %s: not valid", key)
		case isText && key == "resource-tags":
			// Juju parses the pairs and joins them again, in no fixed order.
			pairs := slices.Sorted(strings.FieldsSeq(text))
			slices.Reverse(pairs)
			value = strings.Join(pairs, " ")
		case isText:
			var err *Error
			if value, err = modelOptions[key].parse(key, text); err != nil {
				return nil, err
			}
		}
		config[key] = value
	}
	return config, nil
}

type configValue struct {
	Value  any    `json:"value"`
	Source string `json:"source"`
}

func (c *call) modelGet(none) (map[string]map[string]configValue, *Error) {
	config := map[string]configValue{"name": {c.model.name, "model"}, "uuid": {c.model.uuid, "model"}}
	for key, option := range modelOptions {
		value, _ := option.parse(key, option.Default)
		config[key] = configValue{value, "default"}
	}
	for key, value := range c.model.config {
		config[key] = configValue{value, "model"}
	}
	return map[string]map[string]configValue{"config": config}, nil
}

func (c *call) modelSet(params struct {
	Config map[string]any `json:"config"`
}) (none, *Error) {
	config, err := coerceModelConfig(params.Config)
	maps.Copy(c.model.config, config)
	return none{}, err
}

func (c *call) modelUnset(params struct {
	Keys []string `json:"keys"`
}) (none, *Error) {
	for _, key := range params.Keys {
		delete(c.model.config, key)
	}
	return none{}, nil
}
