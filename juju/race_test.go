//go:build race

package juju_test

const raceEnabled = true
