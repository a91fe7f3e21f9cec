package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"shortring/internal/cluster"
	"shortring/ops/backup"
	"shortring/shard"
)

// maxListedFindings limits the findings that are kept in memory for the output of --json. Without --json, every finding
// is printed when it is found.
const maxListedFindings = 10_000

type checkCommand struct {
	Data   folderName `default:"data" placeholder:"DIR" help:"The data folder. Its node must be stopped (default: data)."`
	Repair bool       `help:"Rebuild the indexes and counts if they are wrong, and the pack if its manifest is damaged. Keep the key of a lost record from being given out again. On a prefix's only replica, also salvage a damaged pack."`
	Backup fileName   `placeholder:"FILE" help:"With --repair, on a prefix's only replica: take damaged and missing records from this backup. They may be old."`
}

func (c *checkCommand) Validate() error {
	switch {
	case c.Backup != "" && !c.Repair:
		return errors.New("--backup needs --repair")
	case c.Backup == "-":
		return errors.New("--backup must be a file, since it is read twice")
	}
	return nil
}

func (c *checkCommand) Help() string {
	return "It replays the log as a start would, reads every record and index, and names what is wrong. " +
		"It fails while anything is left unrepaired."
}

// checked is the result of the check command.
type checked struct {
	Records    int64           `json:"records"`
	Repaired   int64           `json:"repaired"`
	Unrepaired int64           `json:"unrepaired"`
	Findings   []shard.Finding `json:"findings"`

	// unrepairedParts holds each part of the folder that has a finding which was not repaired.
	unrepairedParts map[shard.Part]bool
}

func (c *checked) add(finding shard.Finding) {
	if finding.Repaired {
		c.Repaired++
	} else {
		c.Unrepaired++
		c.unrepairedParts[finding.Part] = true
	}
	if len(c.Findings) < maxListedFindings {
		c.Findings = append(c.Findings, finding)
	}
}

func (c *checkCommand) Run(ctx context.Context, out *output) (err error) {
	folder, err := cluster.OpenNodeFolder(string(c.Data))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, folder.Close()) }()
	var old *shard.OldRecords
	if c.Backup != "" {
		open := func() (io.ReadCloser, error) { return openBackup(ctx, c.Backup, "Reading the backup", out) }
		old, err = backup.RecordsFor(folder.Identity, open)
		if err != nil {
			return fmt.Errorf("read %s: %w", c.Backup, orInterrupted(ctx, err))
		}
	}
	result := checked{Findings: []shard.Finding{}, unrepairedParts: map[shard.Part]bool{}}
	bar := out.progressBar("Checking", -1, false)
	result.Records, err = checkFolder(ctx, folder, shard.CheckOptions{
		Repair:   c.Repair,
		Backup:   old,
		Logger:   offlineLogger(out),
		Progress: func(read int) { _ = bar.Add(read) },
		Report: func(finding shard.Finding) {
			result.add(finding)
			if !out.json {
				_ = bar.Clear()
				fmt.Fprintln(out.stdout, describeFinding(finding))
			}
		},
	})
	_ = bar.Close()
	if err != nil {
		return orInterrupted(ctx, err)
	}
	verdict := "nothing is wrong"
	if result.Repaired+result.Unrepaired > 0 {
		verdict = fmt.Sprintf("%s repaired, %s left unrepaired",
			humanize.Comma(result.Repaired), humanize.Comma(result.Unrepaired))
	}
	err = show(out, result, row(fmt.Sprintf("%s keys are intact; %s.", humanize.Comma(result.Records), verdict)))
	if result.Unrepaired > 0 {
		remedy := c.remedy(result.unrepairedParts)
		err = errors.Join(err, fmt.Errorf("the data folder %s is damaged; %s", c.Data, remedy))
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

// remedy returns the step that the operator should take next, for the most serious damage that is still unrepaired.
func (c *checkCommand) remedy(unrepaired map[shard.Part]bool) string {
	recordsLost := unrepaired[shard.PartRecord] || unrepaired[shard.PartPack]
	switch {
	case unrepaired[shard.PartLog]:
		return "replace the node if its prefix has other replicas, or else run shortring recover"
	case recordsLost && c.Backup != "":
		return "the backup lacks these records too, so their keys answer 503; try another backup"
	case recordsLost && c.Repair:
		return "start the node, which repairs itself from its prefix's other replicas; if it has none, add --backup FILE"
	case recordsLost:
		return "run this with --repair, and if its prefix has no other replica, with --backup FILE too"
	case unrepaired[partFile] && c.Repair:
		return "take the step that is named beside each file"
	case unrepaired[shard.PartIndex] || unrepaired[shard.PartCount] || unrepaired[partFile]:
		return "run this with --repair"
	case unrepaired[shard.PartClicks]:
		return "start the node, which copies the clicks from another replica; " +
			"if none has them, see: shortring prefix accept-loss --help"
	}
	return "move the files that are named out of the tree, or back to where they belong"
}
