package main

import (
	"cmp"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/rackwright/rackwright/workflow"
)

// progress prints each node's steps behind a count of the nodes that are done.
func progress(stderr io.Writer, total int) func(workflow.Event) {
	done, failed := 0, 0
	shown := map[string]time.Time{}
	return func(event workflow.Event) {
		switch event.Kind {
		case workflow.EventFinished:
			return
		case workflow.EventWaiting: // many nodes would flood the terminal
			if time.Since(shown[event.Subject]) < 30*time.Second {
				return
			}
			shown[event.Subject] = time.Now()
		case workflow.EventNodeDone:
			done++
		case workflow.EventNodeFailed:
			failed++
		}
		total = max(total, done+failed) // surplus nodes are not known beforehand
		count := fmt.Sprintf("%d/%d", done, total)
		if failed > 0 {
			count += fmt.Sprintf(", %d failed", failed)
		}
		fmt.Fprintf(stderr, "[%s] %v\n", count, event)
	}
}

func report(stdout io.Writer, result workflow.RKE2ClusterResult, dryRun bool) {
	if dryRun {
		for _, step := range result.Steps {
			fmt.Fprintln(stdout, "would", step)
		}
		fmt.Fprintf(stdout, "dry run of %s: %d steps, nothing changed\n", result.ID, len(result.Steps))
		return
	}
	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NODE\tSTATE\tMACHINE\tZONE\tADDRESSES")
	for _, node := range result.Nodes {
		state := cmp.Or(string(node.Health), "failed")
		if node.Health == workflow.Healthy {
			state = "Ready"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%v\n", node.Name, state, node.Host.Name, node.Host.Zone, node.Host.Addresses)
	}
	_ = table.Flush()
	fmt.Fprintln(stdout, "cluster", result.ID, "is", cmp.Or(result.Health, workflow.Incomplete))
}
