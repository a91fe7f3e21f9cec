package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"shortring/internal/cluster"
	"shortring/shard"
)

type recoverCommand struct {
	Data folderName `default:"data" placeholder:"DIR" help:"The data folder of the replica that is left. Its node must be stopped (default: data)."`
	Yes  bool       `help:"Go ahead without asking."`
}

func (c *recoverCommand) Help() string {
	return "Use it when most of a prefix's replicas are lost for good, or the log of its only one is. " +
		"It says what may be lost, and asks. " +
		"The node then starts as the prefix's only replica, and the old ones are refused from then on."
}

func (c *recoverCommand) Run(ctx context.Context, out *output) (err error) {
	folder, err := cluster.OpenShardFolder(string(c.Data))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, folder.Close()) }()
	var survivor shard.Survivor
	agreed := false
	err = shard.Recover(ctx, folder, offlineLogger(out), func(found shard.Survivor) (err error) {
		survivor = found
		if !out.json {
			fmt.Fprintln(out.stdout, strings.Join(describeRecoveryRisks(survivor), "\n"))
		}
		err = c.confirm(ctx, out)
		agreed = err == nil
		return err
	})
	if err != nil && agreed {
		return fmt.Errorf("%w; run it again before you start the node", orInterrupted(ctx, err))
	}
	if survivor.Prefix == "" || err != nil && !out.json {
		return orInterrupted(ctx, err)
	}
	next := "Recovered. Start the node as before."
	if len(survivor.Others) > 0 {
		next += fmt.Sprintf(" Then start new nodes on empty folders, and add each with: shortring replica add %s NODE",
			survivor.Prefix)
	}
	return errors.Join(err, show(out, struct {
		shard.Survivor
		Recovered bool `json:"recovered"`
	}{survivor, err == nil}, row(next)))
}

// describeRecoveryRisks returns sentences that tell the operator what may be lost by recovering from this replica.
func describeRecoveryRisks(survivor shard.Survivor) []string {
	lines := []string{fmt.Sprintf("This replica of prefix %s has its log up to entry %d.",
		survivor.Prefix, survivor.Index)}
	if survivor.LogLost {
		lines = []string{fmt.Sprintf("This replica of prefix %s has no log that can be read. "+
			"Writes since its last checkpoint may be lost, unless it was stopped cleanly.", survivor.Prefix)}
	}
	if !survivor.NewestLink.IsZero() {
		lines = append(lines, "The newest link that it is sure of was made at "+formatTime(survivor.NewestLink)+".")
	}
	if survivor.DamagedEntries > 0 {
		lines = append(lines, fmt.Sprintf("Entries of its log that are damaged: %d. Their writes may be lost.",
			survivor.DamagedEntries))
	}
	if survivor.LogDamaged && !survivor.LogLost {
		lines = append(lines, "Its log's files are damaged. Writes in the part that cannot be read may be lost.")
	}
	if survivor.Behind {
		lines = append(lines, "It had fallen behind and was copying the records again, so many writes may be lost.")
	}
	if survivor.Replaced {
		lines = append(lines,
			"The prefix has since been restored or recovered elsewhere. All that was written there will be lost.")
	}
	if len(survivor.Others) > 0 {
		lines = append(lines,
			"It leaves behind "+strings.Join(survivor.Others, ", ")+". "+
				"Writes that only they have will be lost, and they can never rejoin with their data.",
			"If one of them can be started again, do that instead. "+
				"Of two that are left, recover the one with the higher entry.")
	}
	logIsIntact := survivor.DamagedEntries == 0 && !survivor.LogLost && !survivor.LogDamaged
	if len(survivor.Others) == 0 && logIsIntact && !survivor.Behind {
		return append(lines,
			"Its log looks whole and it has no other replica, so it should need no recovery, and lose nothing by one.")
	}
	return append(lines, "The key of a link that is lost may be given out again.")
}

func (c *recoverCommand) confirm(ctx context.Context, out *output) error {
	if c.Yes {
		return nil
	}
	if !out.canAsk() {
		return errors.New("nothing was changed; to go ahead, run it again with --yes")
	}
	return out.askToGoAhead(ctx)
}
