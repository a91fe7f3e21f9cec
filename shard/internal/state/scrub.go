package state

import (
	"context"
	"time"

	"shortring/internal/pace"
)

// A scrub reads everything that a replica holds, slowly, so that damage is found while another replica can repair it.

const (
	// scrubFile says how far the scrub of the records has come, since a pass over a full prefix outlasts many starts.
	scrubFile = "scrub"

	// scrubRest is the pause for each record or index entry that is read. It keeps the scrub to a few percent of a
	// core.
	scrubRest = 200 * time.Microsecond

	scrubSaveInterval = time.Minute
)

// scrubProgress is the content of the scrub's file.
type scrubProgress struct {
	Pass inspectionPlace `json:"pass"`
	// Ended is when the last pass ended, or when the folder was first used.
	Ended time.Time `json:"ended"`
}

// KeepScrubbingRecords begins a pass over the records and indexes an interval after the last one, until the context
// ends.
func (v View) KeepScrubbingRecords(ctx context.Context, interval time.Duration) {
	var progress scrubProgress
	if v.state.folder.ReadJSON(scrubFile, &progress) != nil {
		progress = scrubProgress{Ended: time.Now()}
		v.saveScrub(progress)
	}
	if progress.Ended.After(time.Now()) {
		// A clock that was ahead must not put off the next pass.
		progress.Ended = time.Time{}
	}
	for pace.Wait(ctx, time.Until(progress.Ended.Add(interval))) && v.scrubRecords(ctx, progress) {
		progress = scrubProgress{Ended: time.Now()}
		v.saveScrub(progress)
		v.state.logger.Debug("scrub: a pass has ended")
	}
}

// scrubRecords goes on with a pass from where it stands, and reports whether it came to its end.
func (v View) scrubRecords(ctx context.Context, progress scrubProgress) bool {
	s := v.state
	// The scrub waits until every log entry whose records may be stored already has been applied. Until then the
	// records may rightly differ from the indexes.
	for s.applied.Load() < s.aheadUntil.Load() {
		if !pace.Wait(ctx, time.Second) {
			return false
		}
	}
	var indexFault *Finding
	pass := &inspection{state: s, place: progress.Pass, countIsOff: progress.Pass.Records != "" || progress.Pass.InIndexes}
	pass.report = func(finding Finding) {
		switch {
		case finding.Missing:
			_ = s.reserveKey(finding.Name) // A failure is logged, and the next pass tries again.
		case finding.isDerived():
			indexFault = &finding
		}
	}
	appliedAtStart := s.applied.Load()
	movedAtStart := s.records.Stats().Moved
	savedAt := time.Now()
	for !pass.place.Done {
		if !pace.Wait(ctx, time.Duration(pass.step())*scrubRest) {
			return false
		}
		// Progress past a fault in the indexes is not saved, since a restart would then forget the fault.
		if time.Since(savedAt) > scrubSaveInterval && indexFault == nil {
			progress.Pass = pass.place
			v.saveScrub(progress)
			savedAt = time.Now()
		}
	}
	s.applying.Lock()
	defer s.applying.Unlock()
	if s.applied.Load() == appliedAtStart && s.records.Stats().Moved == movedAtStart {
		pass.compareCounts()
	}
	// The indexes are given up only at the end, since the old ones are what tells of records that are gone.
	if indexFault != nil {
		s.logger.Error("scrub: the indexes are wrong", "key", indexFault.Name, "cause", indexFault.Detail)
		s.damage.total.Add(1)
		s.indexesLost.Store(true)
		s.config.HealthChanged()
	}
	return true
}

func (v View) saveScrub(progress scrubProgress) {
	if err := v.state.folder.WriteJSON(scrubFile, progress); err != nil {
		v.state.logger.Warn("the scrub's progress cannot be saved", "cause", err)
	}
}

// KeepScrubbingRows reads all rows and tallies now, and then once in each interval, until the context ends.
// Otherwise damage could lie unseen on a follower until its copy was the last one.
func (v View) KeepScrubbingRows(ctx context.Context, interval time.Duration) {
	// Findings are only logged here. Reading damaged data already starts its repair, and the next pass makes up for any
	// other failure.
	report := func(finding Finding) {
		if finding.Part == PartRow {
			v.state.logger.Error("scrub: a table is damaged", "table", finding.Name, "cause", finding.Detail)
		}
	}
	for wait := time.Duration(0); pace.Wait(ctx, wait); wait = interval {
		pacer := pace.New(BackgroundSchedule)
		progress := func() error {
			pacer.Step()
			return ctx.Err()
		}
		_ = inspectTallies(v.state, report, progress)
		_ = inspectRows(v.state, report, progress)
	}
}
