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
	Repair bool
	// Report hears of each finding, once it is known whether that has been repaired.
	Report   func(Finding)
	Progress func(read int)
	Logger   *slog.Logger
}

// maxHeldFindings bounds the findings that wait for the indexes to be rebuilt. More would tell nothing new.
const maxHeldFindings = 100

// Check verifies every checksum, path, count and index of a shard that is not
// running, and returns how many records it has. It first replays the log, as a start would.
func Check(ctx context.Context, folder *cluster.Folder, options CheckOptions) (records int64, err error) {
	err = whileStopped(folder, options.Logger, func(s *Shard) (err error) {
		records, err = s.check(ctx, options)
		return err
	})
	return records, err
}

func (s *Shard) check(ctx context.Context, options CheckOptions) (records int64, err error) {
	if options.Repair && s.readOnly {
		return 0, wire.ErrFull
	}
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
				finding.Detail += "; its key is taken again, and answers 503 until it is mended"
			}
		}
		options.Report(finding)
	}
	pass, err := s.beginCheck(ctx, report)
	if err != nil {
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
	if options.Repair && len(derived) > 0 {
		err = s.rebuildMeta(ctx)
	}
	for _, finding := range derived {
		finding.Repaired = options.Repair && err == nil
		options.Report(finding)
	}
	return pass.counted.Records, err
}

func (s *Shard) beginCheck(ctx context.Context, report func(Finding)) (*inspection, error) {
	state := s.state()
	switch {
	case state.Group == "" && s.entry().Has(s.node):
		report(Finding{Part: PartLog, Detail: "the log is missing"})
	case !state.Whole:
		return nil, errors.New("this node has no whole copy of its prefix yet, so there is nothing to check")
	}
	if err := s.replay(ctx); err != nil && !errors.Is(err, journal.ErrDamaged) {
		return nil, err
	}
	tail := s.atRest.Load()
	for _, index := range tail.Damaged {
		report(Finding{Part: PartLog, Name: fmt.Sprint(index), Detail: "the entry fails its check"})
	}
	if s.metaLost.Load() {
		report(Finding{Part: PartIndex, Detail: "meta is missing, old or cannot be opened"})
	}
	if state.Ahead > tail.Last || len(tail.Damaged) > 0 || !state.Whole {
		s.config.Logger.Warn("the indexes are not checked, since the log cannot say how far the records are ahead of them")
		s.metaLost.Store(true)
	}
	pending, err := s.rewind(s.applied.Load())
	return &inspection{pending: pending, unsure: s.totals().Index != s.applied.Load()}, err
}

// checkPaths finds the files in the tree that no key leads to.
func (s *Shard) checkPaths(report func(Finding)) error {
	return fs.WalkDir(os.DirFS(s.folder.Path(".")), ".", func(name string, entry fs.DirEntry, err error) error {
		top, _, _ := strings.Cut(name, "/")
		switch _, isKey := ring.KeyAt(name); {
		case len(top) > 1 && entry.IsDir():
			return fs.SkipDir
		case err != nil:
			return err
		case len(top) == 1 && !entry.IsDir() && !isKey && path.Base(name) != ".new":
			report(Finding{Part: PartPath, Name: name, Detail: "no key has this path; the file's last line says whose it is"})
		}
		return nil
	})
}
