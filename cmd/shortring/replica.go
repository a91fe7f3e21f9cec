package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"shortring/internal/api"
)

type replicaCommand struct {
	clientFlags

	Add    replicaAdd    `cmd:"" help:"Copy a prefix to one more node, and wait until that has caught up."`
	Remove replicaRemove `cmd:"" help:"Take a node, which may be dead, out of a prefix. Its folder is left as it is."`
}

type replicaArguments struct {
	prefixArgument
	Node string `arg:"" help:"The node's id, or its cluster address."`
}

type replicaAdd struct {
	replicaArguments
	ReadOnly bool `help:"Make a copy that never votes or leads, such as for a second region."`
	waitFlag
}

func (c *replicaAdd) Run(ctx context.Context, client *api.Client, out *output) error {
	wait := waiter{out: out}
	prefix, err := wait.retryRequest(ctx, c.Wait, func() (api.Prefix, error) {
		return client.AddReplica(ctx, c.Prefix, api.NewReplica{Node: c.Node, ReadOnly: c.ReadOnly})
	})
	if err != nil {
		return err
	}
	// Wait for the replicas of the requested kind, voting or read-only, that may not be ready yet. Replicas that are
	// down are not waited for, because the new replica may be meant to replace one of them.
	awaited := slices.DeleteFunc(slices.Clone(prefix.Nodes), func(replica api.Replica) bool {
		return replica.Role == api.RoleDown || replica.ReadOnly != c.ReadOnly || replica.Votes && !replica.ReadOnly
	})
	return out.prefix(wait.pollPrefix(ctx, client, prefix, func(prefix api.Prefix) (string, error) {
		for _, wanted := range awaited {
			i := slices.IndexFunc(prefix.Nodes, func(replica api.Replica) bool { return replica.ID == wanted.ID })
			if i < 0 {
				return "", errors.New("the replica was removed meanwhile")
			}
			reason := reasonNotReady(prefix.Nodes[i])
			if reason != "" {
				return reason, nil
			}
		}
		return "", nil
	}))
}

// reasonNotReady returns a message that says why a new replica is not ready yet, or "" if it is ready.
func reasonNotReady(replica api.Replica) string {
	switch {
	case replica.Role == api.RoleCopying && replica.ToCopy > 0:
		return fmt.Sprintf("Copying to node %s: %d%%", replica.ID, copiedPercent(replica)/10*10)
	case replica.Role == api.RoleFollower && replica.Votes != replica.ReadOnly,
		replica.Role == api.RoleLeader && !replica.ReadOnly:
		return ""
	}
	return fmt.Sprintf("Waiting for node %s: %s", replica.ID, cmp.Or(replica.Problem, "it is catching up"))
}

// copiedPercent returns how much of its copy a replica has made. It is at most 99, because the copy is still running.
func copiedPercent(replica api.Replica) int64 {
	return min(99, 100*replica.Copied/replica.ToCopy)
}

type replicaRemove struct{ replicaArguments }

func (c *replicaRemove) Run(ctx context.Context, client *api.Client, out *output) error {
	prefix, err := client.RemoveReplica(ctx, c.Prefix, c.Node)
	if err != nil {
		return err
	}
	wait := waiter{out: out}
	return out.prefix(wait.pollPrefix(ctx, client, prefix, func(prefix api.Prefix) (string, error) {
		isLeader := func(replica api.Replica) bool { return replica.Role == api.RoleLeader }
		if prefix.Leaving == 0 && slices.ContainsFunc(prefix.Nodes, isLeader) {
			return "", nil
		}
		return "Waiting for the others to go on without it.", nil
	}))
}

// replicaRows returns a table of the replicas of each prefix that has more than one, or nil if there is no such prefix.
func replicaRows(prefixes []api.Prefix) (rows [][]string) {
	for _, prefix := range prefixes {
		if len(prefix.Nodes) <= 1 {
			continue
		}
		for _, replica := range prefix.Nodes {
			applied := "-"
			if replica.Role != api.RoleDown {
				applied = fmt.Sprint(replica.Applied)
			}
			role := replica.Role
			if replica.ToCopy > 0 {
				role += fmt.Sprintf(" %d%%", copiedPercent(replica))
			}
			vote := "not yet"
			if replica.ReadOnly {
				vote = "read-only"
			} else if replica.Votes {
				vote = "yes"
			}
			lag := "-"
			if replica.LagSeconds != nil {
				lag = time.Duration(*replica.LagSeconds * float64(time.Second)).Round(10 * time.Millisecond).String()
			}
			rows = append(rows, row(prefix.Prefix, replica.ID, cmp.Or(replica.Address, "-"), role, vote, applied, lag))
		}
	}
	if rows == nil {
		return nil
	}
	return append([][]string{row(), row("PREFIX", "REPLICA", "ADDRESS", "ROLE", "VOTES", "APPLIED", "LAG")}, rows...)
}
