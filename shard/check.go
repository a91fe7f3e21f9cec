package shard

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"strings"

	"shortring/internal/cluster"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/journal"
)

// CheckOptions says what a check may do, and where its results go.
type CheckOptions struct {
	// Repair rebuilds the indexes and counts if they are wrong, and takes again the key of a record that is gone.
	// It rebuilds a pack whose list of tables is damaged. A prefix's only replica also has its pack salvaged.
	Repair bool
	// Backup, with Repair, gives a prefix's only replica the records that it has lost.
	Backup *OldRecords
	// Report hears of each finding, once it is known whether that has been repaired.
	Report   func(Finding)
	Progress func(read int)
	Logger   *slog.Logger

	// blind says that the log cannot tell what the indexes should hold.
	blind bool
	// packRebuilt says that this check has made the pack anew from its tables.
	packRebuilt bool
}

// maxHeldFindings bounds the findings that wait for the indexes to be rebuilt. More would tell nothing new.
const maxHeldFindings = 100

// Check verifies every checksum, path, count and index of a shard that is not running,
// and returns how many keys have an intact record. It first replays the log, as a start would.
func Check(ctx context.Context, folder *cluster.Folder, options CheckOptions) (records int64, err error) {
	records, err = checkStores(ctx, folder, options)
	if !mayRebuildPack(folder, err) {
		return records, err
	}
	if !options.Repair {
		options.Report(Finding{Part: PartPack, Detail: "nothing else can be checked: " + err.Error()})
		return 0, nil
	}
	rebuilt, err := rebuildPack(ctx, folder, err, options.Logger)
	if err != nil {
		return 0, err
	}
	options.Report(rebuilt)
	options.packRebuilt = true
	return checkStores(ctx, folder, options)
}

func checkStores(ctx context.Context, folder *cluster.Folder, options CheckOptions) (records int64, err error) {
	// The findings say all that the shard would log.
	err = whileStoppedAndDamaged(folder, slog.New(slog.DiscardHandler), false, func(s *replica, logDamage error) (err error) {
		if options, err = s.prepareCheck(ctx, options, logDamage); err == nil {
			records, err = s.check(ctx, options)
		}
		return err
	})
	return records, err
}

// prepareCheck brings the stores up to the log, and mends what a lone replica can. It returns what the check may then do.
func (s *replica) prepareCheck(ctx context.Context, options CheckOptions, logDamage error) (CheckOptions, error) {
	state := s.state()
	switch {
	case options.Repair && s.readOnly:
		return options, wire.ErrFull
	case logDamage != nil:
		options.Report(Finding{Part: PartLog, Detail: "its file is damaged: " + logDamage.Error()})
	case state.Group == "" && s.entry().Has(s.node) && s.hasRecords(ctx):
		options.Report(Finding{Part: PartLog, Detail: "the log is missing"})
	case !state.Whole:
		return options, errors.New("this node has no whole copy of its prefix yet, so there is nothing to check")
	}
	if err := s.replay(ctx); err != nil && !errors.Is(err, journal.ErrDamaged) {
		return options, err
	}
	s.loadCatalog()
	tail := s.atRest.Load()
	for _, index := range tail.Damaged {
		options.Report(Finding{Part: PartLog, Name: fmt.Sprint(index), Detail: "the entry fails its check"})
	}
	if logDamage != nil || len(tail.Damaged) > 0 || !state.Whole || state.Ahead > tail.Last {
		options.Logger.Warn("the indexes are not checked and nothing is repaired, since the log cannot say how far the records should be")
		s.metaLost.Store(true)
		options.Repair, options.blind = false, true
	}
	if options.packRebuilt {
		if err := s.verifyRebuiltPack(ctx); err != nil {
			return options, err
		}
	}
	switch {
	case options.Repair && s.onlyCopy():
		return options, s.repairOnlyCopy(ctx, options)
	case options.Repair && options.Backup != nil:
		return options, errHasPeers
	}
	return options, nil
}

func (s *replica) check(ctx context.Context, options CheckOptions) (records int64, err error) {
	var derived []Finding
	report := func(finding Finding) {
		switch {
		case finding.Part == PartIndex || finding.Part == PartCount:
			if len(derived) < maxHeldFindings {
				derived = append(derived, finding)
			}
			return
		case finding.Missing && options.Repair:
			if s.write(finding.Name, lostRecord, false) == nil {
				s.damage.note(finding.Name, s.applied.Load())
				finding.Detail += "; its key is taken again, and answers 503 until it is mended"
			}
		}
		options.Report(finding)
	}
	if s.metaLost.Load() && !options.blind {
		report(Finding{Part: PartIndex, Detail: "meta is missing, old or cannot be opened"})
	}
	pass := &inspection{unsure: s.totals().Index != s.applied.Load()}
	if pass.pending, err = s.rewind(s.applied.Load()); err != nil {
		return 0, err
	}
	if err := s.checkPaths(report); err != nil {
		return 0, err
	}
	for !pass.Done && ctx.Err() == nil {
		options.Progress(s.inspect(pass, report))
	}
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	s.inspectCounts(pass, report)
	s.checkClicks(ctx, report)
	// A damaged pack cannot be walked, and the old indexes are what knows its keys.
	rebuild := options.Repair && len(derived) > 0 && !s.damage.inPack.Load()
	if rebuild {
		err = s.rebuildMeta(ctx)
	} else if options.Repair {
		err = s.store.Sync()
	}
	for _, finding := range derived {
		finding.Repaired = rebuild && err == nil
		options.Report(finding)
	}
	return pass.counted.Records, err
}

// checkPaths finds the files in the tree that no key leads to.
func (s *replica) checkPaths(report func(Finding)) error {
	return fs.WalkDir(os.DirFS(s.folder.Path(".")), ".", func(name string, entry fs.DirEntry, err error) error {
		top, _, _ := strings.Cut(name, "/")
		switch _, isKey := ring.KeyAt(name); {
		case len(top) > 1 && entry.IsDir():
			return fs.SkipDir
		case errors.Is(err, fs.ErrNotExist):
			return nil // the packer removes empty directories meanwhile
		case err != nil:
			return err
		case len(top) == 1 && !entry.IsDir() && !isKey && path.Base(name) != ".new":
			report(Finding{Part: PartPath, Name: name, Detail: "no key has this path; the file's last line says whose it is"})
		}
		return nil
	})
}
