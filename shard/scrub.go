package shard

import (
	"context"
	"time"
)

const (
	// scrubFile says how far the scrub has come, since a pass over a full prefix outlasts many starts.
	scrubFile = "scrub"

	// scrubRest, for each record or index entry read, keeps the scrub to a few percent of a core.
	scrubRest = 200 * time.Microsecond

	scrubSaveInterval = time.Minute
)

// scrubbing is the content of the scrub's file.
type scrubbing struct {
	Pass inspection `json:"pass"`
	// Ended is when the last pass did, or when the folder was first used.
	Ended time.Time `json:"ended"`
}

// keepScrubbing reads everything that the replica holds, slowly, so that damage is found while another replica can mend it.
func (s *replica) keepScrubbing(ctx context.Context) {
	if s.config.ScrubInterval == 0 {
		return
	}
	var scrub scrubbing
	if s.folder.ReadJSON(scrubFile, &scrub) != nil {
		scrub = scrubbing{Ended: time.Now()}
		s.saveScrub(scrub)
	}
	if scrub.Ended.After(time.Now()) { // A clock that was ahead must not put off the next pass.
		scrub.Ended = time.Time{}
	}
	for scrub.Pass.unsure = scrub.Pass.Records != "" || scrub.Pass.InIndexes; pause(ctx, time.Until(scrub.Ended.Add(s.config.ScrubInterval))); {
		if !s.scrubOnce(ctx, &scrub) {
			return
		}
		scrub = scrubbing{Ended: time.Now()}
		s.saveScrub(scrub)
		s.logger.Debug("scrub: a pass has ended")
	}
}

// scrubOnce reports whether the pass came to its end.
func (s *replica) scrubOnce(ctx context.Context, scrub *scrubbing) bool {
	// Until then, the store may rightly differ from meta.
	for s.applied.Load() < s.machine.aheadUntil.Load() {
		if !pause(ctx, retryInterval) {
			return false
		}
	}
	pass, began, moved, saved := &scrub.Pass, s.applied.Load(), s.store.Stats().Moved, time.Now()
	var derived *Finding
	report := func(finding Finding) {
		switch {
		case finding.Missing: // the key is taken again before anything else is tried
			_ = s.takeAgain(finding.Name) // a failure is logged, and the next pass tries again
		case finding.Part == PartIndex || finding.Part == PartCount:
			derived = &finding
		}
	}
	for !pass.Done {
		if read := s.inspect(pass, report); !pause(ctx, time.Duration(read)*scrubRest) {
			return false
		}
		// Not past a fault in the indexes, which a start in between would forget.
		if time.Since(saved) > scrubSaveInterval && derived == nil {
			s.saveScrub(*scrub)
			saved = time.Now()
		}
	}
	s.machine.applying.Lock()
	defer s.machine.applying.Unlock()
	if s.applied.Load() == began && s.store.Stats().Moved == moved {
		s.inspectCounts(pass, report)
	}
	// Only now, since the old indexes are what tells of records that are gone.
	if derived != nil {
		s.logger.Error("scrub: the indexes are wrong", "key", derived.Name, "cause", derived.Detail)
		s.damage.total.Add(1)
		s.metaLost.Store(true)
		s.reconsider.Ring()
	}
	return true
}

func (s *replica) saveScrub(scrub scrubbing) {
	if err := s.folder.WriteJSON(scrubFile, scrub); err != nil {
		s.logger.Warn("the scrub's progress cannot be saved", "cause", err)
	}
}
