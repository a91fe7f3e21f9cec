package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/disk"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
)

const (
	retryInterval = time.Second

	// keptCheckpoints is how much log is kept for a replica that is away, in multiples of CheckpointBytes.
	keptCheckpoints = 16
)

var (
	errCramped   = fmt.Errorf("%w, so it only serves reads", wire.ErrFull)
	errPackLost  = errors.New("the pack is damaged, and another replica can replace it")
	errNotAdded  = errors.New("the catalog does not name this node")
	errCancelled = errors.New("its join was cancelled, or the catalog has lost its prefix; shortring prefix add takes up what it has")
	errReplaced  = errors.New("its prefix has been restored or recovered elsewhere, so its data is of a group that is no more; " +
		"start the node on an empty folder, and add that")
)

// stopped is a failure that only an operator can mend.
type stopped struct{ error }

func (s stopped) Unwrap() error { return s.error }

// supervise is the life of a replica. It alone starts and stops raft, pulls, and opens the stores anew.
func (s *replica) supervise() {
	for s.running.Err() == nil {
		_, changed := s.catalog.Watch()
		err := s.takePart(s.running)
		if err == nil || s.running.Err() != nil {
			continue
		}
		s.setTrouble(err)
		if _, forGood := errors.AsType[stopped](err); forGood {
			return
		}
		select {
		case <-s.running.Done():
		case <-changed:
		case <-s.reconsider:
		case <-time.After(retryInterval):
		}
	}
}

// takePart does the next thing that the replica must, for as long as that lasts.
func (s *replica) takePart(ctx context.Context) error {
	if s.volume.cramped.Load() {
		return errCramped
	}
	if cause := s.damage.unopened.Load(); cause != nil {
		return s.replaceUnopenedPack(ctx, *cause)
	}
	if s.readOnly || s.store == nil || disk.Full(s.whyHalted()) {
		err := s.reopenStores()
		if packUnopened(err) {
			return s.awaitOtherPack(err)
		}
		if err != nil {
			return err
		}
	}
	if cause := s.whyHalted(); cause != nil {
		return s.afterHalt(cause)
	}
	if s.talliesBroken.Load() {
		if err := s.reopenStores(clicksDir); err != nil || s.talliesBroken.Load() {
			return cmp.Or(err, errNoTallies)
		}
	}
	if err := s.enterGroup(ctx); err != nil {
		return err
	}
	if !s.state().Whole {
		s.backlog.records.Store(nil)
		return s.pull(ctx)
	}
	s.loadCatalog() // a pull brings the record, and skips the entries that would have put it in force
	err := s.replay(ctx)
	if err == nil {
		err = s.coverFiles(ctx)
	}
	if err == nil && s.metaLost.Load() {
		if s.state().Ahead > s.atRest.Load().Last { // the log cannot say what the store is ahead by
			return s.mustPull(false)
		}
		s.logger.Warn("the indexes are missing, old or damaged; rebuilding them from the links")
		err = s.rebuildMeta(ctx)
	}
	if err == nil {
		err = s.runJournal(ctx)
	}
	return s.afterHalt(err)
}

func (s *replica) afterHalt(cause error) error {
	switch {
	case cause == nil || s.running.Err() != nil:
		return nil
	case s.whyHalted() != nil && !disk.Full(s.whyHalted()):
		return stopped{s.whyHalted()}
	case disk.Full(cause):
		return fmt.Errorf("%w: %w", errCramped, cause)
	case errors.Is(cause, journal.ErrBehind):
		s.logger.Info("replica: the log has moved on, so the records are copied again")
		return s.mustPull(false)
	case errors.Is(cause, errPackLost), s.damage.inPack.Load() && s.canPullPack():
		s.logger.Warn("replica: the pack is damaged, so the records are copied again")
		return s.mustPull(true)
	case errors.Is(cause, errTalliesPartial):
		s.logger.Warn("replica: click tallies were lost, so the prefix is copied again")
		return s.mustPull(false)
	case errors.Is(cause, journal.ErrDamaged):
		return s.mendLog(cause)
	}
	return stopped{cause}
}

// wantedGroup returns the group that this catalog puts the replica in, or why there is none.
func (s *replica) wantedGroup(catalog *cluster.Catalog) (string, error) {
	state, entry := s.state(), s.entryIn(catalog)
	switch {
	case entry.Has(s.node) && (entry.State == cluster.Joining || state.Group == ""):
		return entry.Group, nil
	case state.Group == "":
		return "", errNotAdded
	case catalog == nil, state.Claim != "", entry.Group == state.Group:
		// Even if it has been removed, since its vote may be needed to say so.
		return state.Group, nil
	case entry.State == "" || entry.State == cluster.Joining:
		return "", errCancelled
	}
	return "", errReplaced
}

// enterGroup begins or joins the group that the catalog has for this node.
func (s *replica) enterGroup(ctx context.Context) error {
	// Both choices come from one catalog. If the group came from a newer one, the node
	// that should begin the group would join it, and wait for a copy that nobody has.
	catalog := s.catalog.Current()
	entry := s.entryIn(catalog)
	group, err := s.wantedGroup(catalog)
	if err != nil || group == s.state().Group {
		return err
	}
	if entry.Group != group || entry.State != cluster.Joining || entry.Nodes[0] != s.node {
		s.applied.Store(0)
		return s.log.Load().Join(group)
	}
	// What an earlier join left here is kept. Keys only move on, and it may be all that is left of some.
	return s.standAlone(ctx, group, "")
}

// runJournal runs raft until there is something else to do.
func (s *replica) runJournal(ctx context.Context) error {
	group := s.state().Group
	j, err := journal.Start(s.log.Load(), journal.Config{
		Node: s.node, Machine: s.machine, Network: s.network, Lead: s.leadGroup, Changed: s.changes.beat,
		CheckpointBytes: s.config.CheckpointBytes, KeptBytes: min(keptCheckpoints*s.config.CheckpointBytes, s.volume.reserve()),
		HasRoom: func() bool { return s.headroom() >= 2 }, Logger: s.logger,
	})
	if err != nil {
		return err
	}
	s.journal.Store(j)
	s.setTrouble(nil)
	var upkeep sync.WaitGroup
	upkeep.Go(func() { s.keepMending(j.Running()) })
	upkeep.Go(func() { s.keepScrubbing(j.Running()) })
	upkeep.Go(func() { s.keepScrubbingTallies(j.Running()) })
	upkeep.Go(func() { s.keepPurging(j.Running()) })

	var needsCopy error
	for ctx.Err() == nil && j.Running().Err() == nil {
		catalog, changed := s.catalog.Watch()
		wanted, _ := s.wantedGroup(catalog)
		needsCopy = s.needsCopy()
		storesUnfit := s.volume.cramped.Load() || s.metaLost.Load() || s.talliesBroken.Load() || s.whyHalted() != nil
		if needsCopy != nil || wanted != group || storesUnfit {
			s.TransferLeadership()
			break
		}
		select {
		case <-ctx.Done():
		case <-j.Running().Done():
		case <-changed:
		case <-s.reconsider:
		}
	}
	if s.volume.cramped.Load() || disk.Full(context.Cause(j.Running())) {
		s.setTrouble(errCramped) // now, since the last checkpoint may wait until there is room
	}
	err = j.Close()
	upkeep.Wait()
	if _, tailErr := s.readTail(); tailErr != nil {
		return errors.Join(err, tailErr) // the halted journal stays in place, and is sure of nothing
	}
	s.journal.Store(nil)
	return cmp.Or(err, needsCopy)
}

// needsCopy returns what the replica has lost that another can give it now, or nil.
func (s *replica) needsCopy() error {
	switch {
	case s.damage.inPack.Load() && s.canPullPack():
		return errPackLost
	case s.talliesPartial.Load() && s.canPullTallies():
		return errTalliesPartial
	}
	return nil
}

func (s *replica) network(ctx context.Context, node string, message []byte) ([]byte, error) {
	return s.nodes.Shard(node).Replicate(ctx, message)
}

// Replicate implements wire.Shard.
func (s *replica) Replicate(ctx context.Context, message []byte) ([]byte, error) {
	j := s.journal.Load()
	if j == nil {
		return nil, fmt.Errorf("%w: its log is stopped", wire.ErrUnavailable)
	}
	return j.Receive(ctx, message)
}

// whyStopped returns nil unless something keeps the replica out of its group.
func (s *replica) whyStopped() error {
	if trouble := s.trouble.Load(); trouble != nil {
		return *trouble
	}
	return nil
}

func (s *replica) setTrouble(trouble error) {
	known := s.whyStopped()
	s.trouble.Store(&trouble)
	s.changes.beat()
	_, forGood := errors.AsType[stopped](trouble)
	switch {
	case fmt.Sprint(known) == fmt.Sprint(trouble), errors.Is(trouble, errNotAdded):
	case trouble == nil && errors.Is(known, wire.ErrFull):
		s.logger.Info("the disk has room again, and the replica is back in its group")
	case trouble == nil:
	case forGood:
		s.logger.Error("writes have stopped until the next start; redirects go on", "cause", trouble)
	default:
		s.logger.Warn("the replica takes no part in its group for now", "cause", trouble)
	}
}
