package journal

import (
	"slices"
	"time"
)

// purge is a plan to remove the start of the log, which holds records of erased links.
type purge struct {
	// Index is the snapshot at which the log must begin.
	Index   uint64    `json:"index"`
	Planned time.Time `json:"planned"`
}

// NoteErased records that the entries up to an index may hold records of erased links, for Journal.Purge to remove.
func (l *Log) NoteErased(index uint64) error {
	if l.State().Erased >= index {
		return nil
	}
	return l.Update(func(s *State) { s.Erased = max(s.Erased, index) })
}

// Purge removes the records of erased links from the log's files, and reports whether it removed any. It must be called
// regularly.
//
// Entries that are kept for other replicas go only after delay, and then only those that are at least so old. Cutting
// them at once would make any replica that lags a little copy the whole prefix.
func (j *Journal) Purge(now time.Time, delay time.Duration) (purged bool, err error) {
	err = j.planPurge(now)
	if err != nil {
		return false, err
	}
	j.checkpointing.Lock()
	defer j.checkpointing.Unlock()
	state := j.log.State()
	var start uint64
	for _, planned := range state.Purges {
		// A clock that was set back must not put the purge off.
		if planned.Index <= state.oldest().Index || now.Sub(planned.Planned).Abs() >= delay {
			start = max(start, planned.Index)
		}
	}
	if start == 0 {
		return false, nil
	}
	err = j.store.write(func() error { return j.purgeUpTo(start) })
	return err == nil, err
}

// planPurge takes a checkpoint that covers the erasures noted so far, and plans to have the log begin there.
func (j *Journal) planPurge(now time.Time) error {
	erased := j.log.State().Erased
	if erased == 0 {
		return nil
	}
	if j.log.State().newest().Applied < erased {
		j.checkpoint()
	}
	if j.log.State().newest().Applied < erased {
		return nil // raft has declined the checkpoint, so the next call tries again.
	}
	return j.store.write(func() error {
		return j.log.Update(func(s *State) {
			if !s.willBeginAt(s.newest()) {
				s.Purges = append(slices.Clone(s.Purges), purge{Index: s.newest().Index, Planned: now})
			}
			if s.Erased == erased {
				s.Erased = 0
			}
		})
	})
}

// willBeginAt reports whether a purge is planned that makes the log begin at a snapshot.
func (s State) willBeginAt(held snapshot) bool {
	return slices.ContainsFunc(s.Purges, func(planned purge) bool { return planned.Index == held.Index })
}

// purgeUpTo removes the entries up to a snapshot's index from the files. The plans go last, so a crash repeats it.
func (j *Journal) purgeUpTo(index uint64) error {
	err := j.log.Update(func(s *State) {
		for len(s.Snapshots) > 1 && s.Snapshots[0].Index < index {
			s.Snapshots = s.Snapshots[1:]
		}
	})
	if err == nil {
		err = j.store.LogStore.DeleteRange(0, j.log.State().oldest().Index)
	}
	if err == nil {
		err = j.log.store.Purge()
	}
	if err != nil {
		return err
	}
	return j.log.Update(func(s *State) {
		s.Purges = slices.DeleteFunc(slices.Clone(s.Purges), func(planned purge) bool { return planned.Index <= index })
	})
}
