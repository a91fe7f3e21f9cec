package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"strings"

	"shortring/internal/format"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/journal"
)

// maxHeldFindings bounds the findings that wait for the indexes to be rebuilt. More would tell nothing new.
const maxHeldFindings = 100

// CheckOptions says what a check may do, and where its results go.
type CheckOptions struct {
	// Repair rebuilds the indexes and counts if they are wrong, and reserves the key of a record that is gone.
	// It salvages damaged tallies, and rebuilds a pack whose list of tables is damaged.
	// A prefix's only replica also has its pack salvaged.
	Repair bool
	// Backup, with Repair, gives a prefix's only replica the records and rows that it has lost.
	Backup *OldRecords
	// Report is called for each finding, once it is known whether that has been repaired.
	Report   func(Finding)
	Progress func(read int)
	Logger   *slog.Logger
}

// checker is one check of a folder.
type checker struct {
	CheckOptions
	state *State
	// logIsUnusable says that the log cannot tell what the indexes should hold.
	logIsUnusable bool
	// packRebuiltFor is why this check has made the pack anew from its tables, or nil if it has not.
	packRebuiltFor error
	// indexFaults holds the findings that wait for the indexes to be rebuilt.
	indexFaults []Finding
}

// Check verifies every checksum, path, count, index and row of a shard that is not running, and returns how many keys
// have an intact record. It first replays the log, as a start would.
func Check(ctx context.Context, config Config, options CheckOptions) (records int64, err error) {
	c := &checker{CheckOptions: options}
	// Opening the stores for writing raises the folder's format, and a mere check must not lock the older release out.
	config.forceReadOnly = !options.Repair && config.Folder.Identity.Format < format.Latest
	records, err = c.checkStores(ctx, config)
	if !mayRebuildPack(config, err) {
		return records, err
	}
	if !options.Repair {
		options.Report(Finding{Part: PartPack, Detail: "nothing else can be checked: " + err.Error()})
		return 0, nil
	}
	c.packRebuiltFor = err
	rebuilt, err := rebuildPack(ctx, config, err, options.Logger)
	if err != nil {
		return 0, err
	}
	options.Report(rebuilt)
	return c.checkStores(ctx, config)
}

func (c *checker) checkStores(ctx context.Context, config Config) (records int64, err error) {
	err = whileStoppedAndDamaged(config, false, func(s *State, logDamage error) (err error) {
		c.state = s
		if err := c.prepare(ctx, logDamage); err != nil {
			return err
		}
		records, err = c.check(ctx)
		return err
	})
	return records, err
}

// prepare replays the log into the stores before they are checked. With Repair, it also makes the repairs that are
// possible on a prefix's only replica.
func (c *checker) prepare(ctx context.Context, logDamage error) error {
	s := c.state
	saved := s.Saved()
	switch {
	case c.Repair && s.readOnly.Load():
		return wire.ErrFull
	case logDamage != nil:
		c.Report(Finding{Part: PartLog, Detail: "its files are damaged: " + logDamage.Error()})
	case saved.Group == "" && s.ownEntry().Has(s.node) && s.hasRecords(ctx):
		c.Report(Finding{Part: PartLog, Detail: "the log is missing"})
	case !saved.Whole:
		return errors.New("this node has no whole copy of its prefix yet, so there is nothing to check")
	}
	if err := s.replay(ctx); ignore(journal.ErrDamaged, err) != nil {
		return err
	}
	s.loadCatalog()
	tail := s.Tail()
	for _, index := range tail.Damaged {
		c.Report(Finding{Part: PartLog, Name: fmt.Sprint(index), Detail: "the entry fails its check"})
	}
	if logDamage != nil || len(tail.Damaged) > 0 || !saved.Whole || saved.Ahead > tail.Last {
		c.Logger.Warn("the indexes are not checked and nothing is repaired, since the log cannot say how far the records should be")
		s.indexesLost.Store(true)
		c.Repair = false
		c.logIsUnusable = true
	}
	if c.packRebuiltFor != nil {
		if err := c.verifyRebuiltPack(ctx); err != nil {
			return err
		}
	}
	switch {
	case c.Repair && c.isOnlyCopy():
		return c.repairOnlyCopy(ctx)
	case c.Repair && c.Backup != nil:
		return errHasPeers
	}
	return nil
}

func (c *checker) check(ctx context.Context) (records int64, err error) {
	s := c.state
	if s.indexesLost.Load() && !c.logIsUnusable {
		c.found(Finding{Part: PartIndex, Detail: "meta is missing, old or cannot be opened"})
	}
	pass := &inspection{state: s, report: c.found, countIsOff: s.totals().Index != s.applied.Load()}
	if pass.pending, err = s.pendingRecords(); err != nil {
		return 0, err
	}
	if err := c.checkPaths(); err != nil {
		return 0, err
	}
	for !pass.place.Done && ctx.Err() == nil {
		c.Progress(pass.step())
	}
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	pass.compareCounts()
	if err := errors.Join(inspectRows(s, c.found, ctx.Err), c.checkTallies(ctx)); err != nil {
		return 0, err
	}
	// A damaged pack cannot be walked, and then only the old indexes know its keys.
	rebuild := c.Repair && len(c.indexFaults) > 0 && !s.damage.inPack.Load()
	switch {
	case rebuild:
		err = s.rebuildIndexes(ctx)
	case c.Repair:
		err = s.records.Sync()
	}
	for _, finding := range c.indexFaults {
		finding.Repaired = rebuild && err == nil
		c.Report(finding)
	}
	return pass.counted.Records, err
}

// checkTallies inspects the click tallies. With Repair, it first salvages them if they are damaged.
func (c *checker) checkTallies(ctx context.Context) error {
	s := c.state
	if !c.Repair {
		return inspectTallies(s, c.found, ctx.Err)
	}
	// This pass is only to find out whether they are damaged.
	if err := inspectTallies(s, func(Finding) {}, ctx.Err); err != nil {
		return err
	}
	if s.clicks.broken.Load() {
		err := s.clicks.salvageIfBroken(ctx)
		if err != nil {
			c.Report(Finding{Part: PartClicks, Detail: "the store of clicks is damaged: " + err.Error()})
			return ctx.Err()
		}
		c.Report(Finding{Part: PartClicks, Repaired: true, Detail: "the store of clicks was damaged, and all that can be read is in a new one"})
	}
	return inspectTallies(s, c.found, ctx.Err)
}

// found reports a finding, or holds it back until it is known whether a rebuild of the indexes repairs it.
func (c *checker) found(finding Finding) {
	s := c.state
	if finding.isDerived() {
		if len(c.indexFaults) < maxHeldFindings {
			c.indexFaults = append(c.indexFaults, finding)
		}
		return
	}
	if finding.Missing && c.Repair && s.write(finding.Name, lostRecord, false) == nil {
		s.damage.note(finding.Name, s.applied.Load())
		finding.Detail += "; its key is taken again, and answers 503 until it is repaired"
	}
	c.Report(finding)
}

// checkPaths finds the files in the tree that no key leads to. The tree's top folders have names of one character.
func (c *checker) checkPaths() error {
	return fs.WalkDir(os.DirFS(c.state.folder.Path(".")), ".", func(name string, entry fs.DirEntry, err error) error {
		top, _, _ := strings.Cut(name, "/")
		_, isKey := ring.KeyAt(name)
		switch {
		case len(top) > 1 && entry.IsDir():
			return fs.SkipDir
		case err != nil:
			// The packer removes empty directories meanwhile.
			return ignore(fs.ErrNotExist, err)
		case len(top) == 1 && !entry.IsDir() && !isKey && path.Base(name) != ".new":
			c.found(Finding{Part: PartPath, Name: name, Detail: "no key has this path; the file's last line says whose it is"})
		}
		return nil
	})
}
