package juju

import (
	"fmt"
	"strings"

	"github.com/rackwright/rackwright/internal/input"
)

const machineScope = "#"

type placement struct {
	Scope     string `json:"scope"`
	Directive string `json:"directive"`
}

func isContainerType(text string) bool { return text == "lxd" || text == "kvm" }

// parsePlacement reads what the CLI's --to takes.
func parsePlacement(text, modelUUID string) (placement, error) {
	text = input.Value(text)
	scope, host, scoped := strings.Cut(text, ":")
	switch {
	case machineID.MatchString(text):
		return placement{machineScope, text}, nil
	case isContainerType(scope) && (!scoped || machineID.MatchString(host)):
		return placement{scope, host}, nil
	case text == "" || scoped && !strings.Contains(scope, "=") || strings.ContainsAny(text, " \t\r\n,"):
		return placement{}, fmt.Errorf(`%q is not one placement; write it like "3", "lxd", "lxd:3", "zone=a" or a MAAS host name`, text)
	}
	return placement{modelUUID, text}, nil // for the cloud to interpret
}

func checkPlacements(texts []string, units int) error {
	var problems input.Problems
	for _, text := range texts {
		_, err := parsePlacement(text, "")
		problems.Add("", err)
	}
	if len(texts) > max(units, 0) {
		problems.Addf("", "there are %d placements for %d units", len(texts), units)
	}
	return problems.Err("", "")
}

// placements converts texts that have passed checkPlacements.
func placements(texts []string, modelUUID string) (parsed []placement) {
	for _, text := range texts {
		p, _ := parsePlacement(text, modelUUID)
		parsed = append(parsed, p)
	}
	return parsed
}
