package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"shortring/internal/api"
)

type statusCommand struct {
	clientFlags
}

func (c *statusCommand) Run(ctx context.Context, client *api.Client, out *output) error {
	status, err := client.Status(ctx)
	if err != nil {
		return err
	}
	health := "healthy"
	if !status.Healthy {
		health = "NOT healthy"
	}
	rows := [][]string{
		row(fmt.Sprintf("Cluster %s is %s, at catalog revision %d.", status.Cluster, health, status.CatalogRevision)),
		row(),
		row("NODE", "ADDRESS", "STATE", "VERSION", "RUNS"),
	}
	for _, node := range status.Nodes {
		state := "up"
		if !node.Alive || isDown(status, node.ID) {
			state = "down"
		}
		rows = append(rows, row(node.ID, cmp.Or(node.Address, "-"), state, cmp.Or(node.Version, "-"), describeNode(node)))
	}
	backup := "No backup has been taken."
	if status.LastBackup != nil {
		backup = "The last backup began at " + formatTime(*status.LastBackup) + "."
	}
	rows = append(rows, row())
	rows = append(rows, prefixRows(status.Prefixes...)...)
	rows = append(rows, row(), row(backup))
	formatLine := describeFormat(status)
	if formatLine != "" {
		rows = append(rows, row(formatLine))
	}
	for _, warning := range status.Warnings {
		rows = append(rows, row(), row("WARNING: "+warning))
	}
	return show(out, status, rows...)
}

// describeFormat returns a sentence that gives the cluster's format, and says how far an upgrade to a newer format has
// come. It returns "" if the status is from a router of format 1, which does not report a format.
func describeFormat(status api.Status) string {
	switch {
	case status.Format == 0:
		return ""
	case status.Format == status.LatestFormat:
		return fmt.Sprintf("The cluster has format %d.", status.Format)
	case len(status.NotUpgraded) == 0:
		return fmt.Sprintf("The cluster has format %d, and is about to move to format %d.",
			status.Format, status.LatestFormat)
	}
	return fmt.Sprintf("The cluster has format %d. It moves to format %d by itself once these nodes are upgraded: %s.",
		status.Format, status.LatestFormat, strings.Join(status.NotUpgraded, ", "))
}

// isDown reports whether the node with this id is a replica that did not answer the status request. That shows a
// failure sooner than gossip, which takes some seconds to notice it.
func isDown(status api.Status, id string) bool {
	return slices.ContainsFunc(status.Prefixes, func(prefix api.Prefix) bool {
		return slices.ContainsFunc(prefix.Nodes, func(replica api.Replica) bool {
			return replica.ID == id && replica.Role == api.RoleDown
		})
	})
}

// describeNode returns the text of the RUNS column: whether the node runs a shard or a router, and its zone.
func describeNode(node api.Node) string {
	var parts []string
	switch {
	case node.Retired:
		parts = append(parts, "shard "+node.Prefix+" (taken out)")
	case node.Waiting:
		parts = append(parts, "shard "+node.Prefix+" (not added)")
	case node.Prefix != "":
		parts = append(parts, "shard "+node.Prefix)
	}
	if node.Router {
		parts = append(parts, "router")
	}
	if node.Zone != "" {
		parts = append(parts, "in zone "+node.Zone)
	}
	return strings.Join(parts, ", ")
}
