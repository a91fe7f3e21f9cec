package shard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shortring/internal/disk"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/tallies"
)

// copiedFiles is how many keys of a copy may arrive as files. More would only have to be packed.
const copiedFiles = 10_000

// pulling is the progress of a replica that is catching up.
type pulling struct {
	copied, toCopy atomic.Int64
	// behind is set from a pull's start until the log has made up for the time that it took.
	behind atomic.Bool
}

// mustPull has the replica answer nothing until it has pulled.
func (s *replica) mustPull(packLost bool) error {
	err := s.log.Load().Update(func(state *journal.State) {
		if state.Whole = false; packLost {
			state.Index, state.PackLost = 0, true
		}
	})
	s.changes.beat()
	return err
}

// others returns the replicas that are not this one.
func (s *replica) others() []string {
	return slices.DeleteFunc(s.entry().Replicas(), func(node string) bool { return node == s.node })
}

// sources returns the other replicas that have our group's data, best first.
func (s *replica) sources(ctx context.Context) []wire.Report {
	reports := slices.DeleteFunc(s.nodes.Reports(ctx, s.others()), func(report wire.Report) bool {
		return report.Err != nil || report.Role == wire.Idle || report.Group != s.state().Group
	})
	slices.SortStableFunc(reports, func(a, b wire.Report) int { return a.Rank(b.ReplicaState) })
	return reports
}

// canPullPack reports whether another replica could take the place of our pack.
func (s *replica) canPullPack() bool {
	return slices.ContainsFunc(s.sources(s.running), func(source wire.Report) bool { return source.Role >= wire.Current && !source.PackDamaged })
}

// pull copies another replica's records, counts and tallies. raft then goes on from the dump's index.
func (s *replica) pull(ctx context.Context) error {
	if !s.entry().Has(s.node) {
		return errNotAdded
	}
	if !s.awaitBegun(ctx) {
		return nil
	}
	s.pulling.behind.Store(true)
	defer s.pulling.toCopy.Store(0)
	err := errors.New("no replica that has the prefix's links answers")
	sources := s.sources(ctx)
	if whole := slices.IndexFunc(sources, func(source wire.Report) bool { return !source.TalliesPartial }); whole > 0 {
		sources[0], sources[whole] = sources[whole], sources[0]
	}
	for _, source := range sources {
		s.setTrouble(nil)
		if err = s.pullFrom(ctx, source.Node); err == nil || ctx.Err() != nil {
			return nil
		}
		err = fmt.Errorf("copy from node %s: %w", source.Node, err)
	}
	return err
}

func (s *replica) pullFrom(ctx context.Context, node string) error {
	if err := s.clearForPull(ctx); err != nil {
		return err
	}
	state := s.state()
	s.renewLeases(ctx) // before the dump, so that the log is kept from its index on
	s.logger.Info("replica: copying the records", "from", node)
	s.pulling.copied.Store(0)
	var (
		header wire.DumpHeader
		end    wire.DumpEnd
	)
	begin := func(begun wire.DumpHeader) error {
		// raft never sends again what comes before our own snapshot.
		if header = begun; header.Group != state.Group || header.Totals == nil || header.Index < state.Reached() {
			return errors.New("it is not as far as this replica must be")
		}
		s.pulling.toCopy.Store(max(1, header.Records))
		return nil
	}
	err := s.pullTallies(func(addTally func(string, []byte) error) (tallies.State, error) {
		err := s.meta.Rebuild(0, func(index func(link.Record) error) (err error) {
			add := func(key string, data []byte) error { return s.storeCopied(key, data, index) }
			end, err = wire.Pull(ctx, s.nodes.Shard(node), wire.DumpRequest{}, wire.DumpSink{Begin: begin, Add: add, Tally: addTally})
			return err
		})
		return s.stateOfDump(header), err
	})
	if err != nil {
		return err
	}
	s.logger.Debug("replica: the dump is whole")
	if err := errors.Join(s.store.Sync(), s.meta.Adopt(header.Totals)); err != nil {
		return err
	}
	s.applied.Store(header.Index)
	s.machine.aheadUntil.Store(end.Ahead)
	s.metaLost.Store(false)
	s.damage.clear()
	if err := s.log.Load().Update(func(state *journal.State) {
		state.Whole, state.Index, state.Ahead = true, header.Index, max(state.Ahead, end.Ahead)
	}); err != nil {
		return err
	}
	s.logger.Info("replica: copied", "records", end.Records)
	return errors.Join(s.removeAside(metaDir), s.removeAside(packDir))
}

// clearForPull removes what a dump would not replace.
func (s *replica) clearForPull(ctx context.Context) error {
	setAside := []string{metaDir}
	if s.state().PackLost {
		setAside = append(setAside, packDir)
	}
	if err := s.reopenStores(setAside...); err != nil {
		return err
	}
	if s.meta == nil {
		return errors.New("the indexes cannot be made anew")
	}
	s.metaLost.Store(true)
	if latest, _, _ := s.volume.read(time.Now()); latest.freeBytes < 2*disk.DirBytes(s.disk.Pebble(), s.folder.Path(packDir+asideSuffix)) {
		if err := s.removeAside(packDir); err != nil { // the new one might not fit beside it
			return err
		}
	}
	// The old pack stays aside until the pull is whole, and a second try must not put a new one over it.
	if err := s.log.Load().Update(func(state *journal.State) { state.PackLost = false }); err != nil {
		return err
	}
	return s.walk(ctx, s.handedOver(s.catalog.Current()), func(key string, _ []byte) error { return s.store.Delete(key) })
}

// storeCopied takes a dump's record as it is: it is as new as the index from which the log is applied afterwards.
func (s *replica) storeCopied(key string, data []byte, index func(link.Record) error) error {
	inBulk := s.pulling.copied.Add(1) > copiedFiles || s.pulling.toCopy.Load() > copiedFiles
	if s.volume.cramped.Load() {
		return errCramped
	}
	record, err := link.Decode(key, data)
	if err == nil {
		return errors.Join(s.write(key, data, inBulk), index(record))
	}
	// What we had may be old, so it is not served. But it may be all that is left, so it is kept for a person to read.
	ours, _ := s.store.Get(key)
	if !isLost(ours) {
		ours = slices.Concat(lostRecord, []byte("\n"), ours)
	}
	return s.write(key, ours, false)
}

// leaseLogs has the other replicas keep their logs for as long as this one is catching up.
func (s *replica) leaseLogs() {
	for pause(s.running, journal.KeepInterval) {
		if s.standing().Role >= wire.Current || !s.entry().Has(s.node) {
			s.pulling.behind.Store(false)
		}
		if s.pulling.behind.Load() {
			s.renewLeases(s.running)
		}
	}
}

func (s *replica) renewLeases(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, journal.KeepInterval)
	defer cancel()
	var calls sync.WaitGroup
	for _, node := range s.others() {
		calls.Go(func() { _ = journal.Network(s.network).Keep(ctx, node, s.state().Group) }) // one that is down cuts nothing
	}
	calls.Wait()
}
