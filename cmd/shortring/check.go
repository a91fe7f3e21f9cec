package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"shortring/internal/cluster"
	"shortring/shard"
)

// maxListedFindings bounds the findings that --json holds. Without it, all are printed as they come.
const maxListedFindings = 10_000

type checkCommand struct {
	Data   folderName `default:"data" placeholder:"DIR" help:"The data folder. Its node must be stopped (default: data)."`
	Repair bool       `help:"Rebuild the indexes and counts if they are wrong, and keep the key of a lost record from being given out again."`
}

func (c *checkCommand) Help() string {
	return "It replays the log as a start would, reads every record and index, and names what is wrong. It fails while anything is left unrepaired."
}

// checked is the result of a check.
type checked struct {
	Records    int64           `json:"records"`
	Repaired   int64           `json:"repaired"`
	Unrepaired int64           `json:"unrepaired"`
	Findings   []shard.Finding `json:"findings"`

	// left holds the parts that have a finding which is not repaired.
	left map[shard.Part]bool
}

func (c *checked) add(finding shard.Finding) {
	if finding.Repaired {
		c.Repaired++
	} else {
		c.Unrepaired++
		c.left[finding.Part] = true
	}
	if len(c.Findings) < maxListedFindings {
		c.Findings = append(c.Findings, finding)
	}
}

func (c *checkCommand) Run(ctx context.Context, out *output) (err error) {
	folder, err := cluster.OpenShardFolder(string(c.Data))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, folder.Close()) }()
	result := checked{Findings: []shard.Finding{}, left: map[shard.Part]bool{}}
	bar := out.progressBar("Checking", -1, false)
	result.Records, err = shard.Check(ctx, folder, shard.CheckOptions{
		Repair: c.Repair, Logger: offlineLogger(out),
		Progress: func(read int) { _ = bar.Add(read) },
		Report: func(finding shard.Finding) {
			if result.add(finding); !out.json {
				_ = bar.Clear()
				fmt.Fprintln(out.stdout, describeFinding(finding))
			}
		},
	})
	if _ = bar.Close(); err != nil {
		return orInterrupted(ctx, err)
	}
	verdict := "nothing is wrong"
	if result.Repaired+result.Unrepaired > 0 {
		verdict = fmt.Sprintf("%s findings repaired, %s not", humanize.Comma(result.Repaired), humanize.Comma(result.Unrepaired))
	}
	err = show(out, result, row(fmt.Sprintf("Checked %s intact records: %s.", humanize.Comma(result.Records), verdict)))
	if result.Unrepaired > 0 {
		err = errors.Join(err, fmt.Errorf("the data folder %s is damaged; %s", c.Data, c.remedy(result.left)))
	}
	return err
}

func describeFinding(finding shard.Finding) string {
	what := string(finding.Part)
	if finding.Name != "" {
		what += " " + finding.Name
	}
	if finding.Repaired {
		return what + ": " + finding.Detail + " (repaired)"
	}
	return what + ": " + finding.Detail
}

// remedy names the next step for the worst that is left.
func (c *checkCommand) remedy(left map[shard.Part]bool) string {
	switch {
	case left[shard.PartLog]:
		return "replace the node if its prefix has other replicas, or else run shortring recover"
	case left[shard.PartRecord] || left[shard.PartPack]:
		return "a node mends itself from its prefix's other replicas; if it has none, run this with --repair --backup FILE"
	case left[shard.PartIndex] || left[shard.PartCount]:
		return "run this with --repair"
	}
	return "move the files that are named out of the tree, or back to where they belong"
}
