// Package audit holds the tests that look at the module as a whole: its imports,
// its weight, its secrets and its manual.
package audit
