//go:build !race

package juju_test

const raceEnabled = false
