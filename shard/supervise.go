package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"shortring/internal/bell"
	"shortring/internal/cluster"
	"shortring/internal/disk"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/state"
)

const (
	// retryInterval is the pause before a step that has failed is tried again.
	retryInterval = time.Second

	// keptCheckpoints is how much log is kept for a replica that is away, in multiples of CheckpointBytes.
	keptCheckpoints = 16
)

var (
	errPackLost       = errors.New("the pack is damaged, and another replica can replace it")
	errTalliesPartial = errors.New("some click tallies were lost, and another replica has them")
	errNotAdded       = errors.New("the catalog does not name this node")
	errCancelled      = errors.New("its join was cancelled, or the catalog has lost its prefix; shortring prefix add takes up what it has")
	errReplaced       = errors.New("its prefix has been restored or recovered elsewhere, so its data is of a group that is no more; " +
		"start the node on an empty folder, and add that")
)

// permanent is a failure that only an operator can repair, so it is not tried again.
type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// supervisor keeps a replica in its raft group. It alone starts and stops raft, copies (pulls) another replica's data,
// and opens the stores anew.
type supervisor struct {
	replica *replica
	// wake makes the supervisor check again what the replica should be doing.
	wake bell.Bell
	// lastTrouble is why the replica takes no part in its group.
	lastTrouble atomic.Pointer[error]
	// catchingUp is set from when the replica starts to copy another replica's data until it has also applied the
	// writes that were made meanwhile. While it is set, the replica asks its peers to keep their log entries.
	catchingUp atomic.Bool
	// logIsDamaged keeps one damaged log from being counted and logged at every try to repair it.
	logIsDamaged bool
}

// run repeats the supervisor's step, with a pause after a failure, until the replica stops or a failure is permanent.
func (v *supervisor) run() {
	ctx := v.replica.running
	for ctx.Err() == nil {
		_, changed := v.replica.catalog.Watch()
		err := v.step(ctx)
		if err == nil || ctx.Err() != nil {
			continue
		}
		v.setTrouble(err)
		if _, isPermanent := errors.AsType[permanent](err); isPermanent {
			return
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-v.wake:
		case <-time.After(retryInterval):
		}
	}
}

// step does the next thing that the replica must do, for as long as that lasts. Usually that is to run raft.
func (v *supervisor) step(ctx context.Context) error {
	stores := v.replica.state
	if v.replica.volume.Full() {
		return state.ErrDiskFull
	}
	if stores.Health().PackUnopened == nil {
		if err := stores.MakeWritable(); err != nil {
			return err
		}
	}
	health := stores.Health()
	switch {
	case health.PackUnopened != nil:
		return v.replaceUnopenedPack(ctx, health.PackUnopened)
	case health.Halted != nil:
		return v.afterRaftStopped(ctx, health.Halted)
	}
	if err := v.enterGroup(ctx); err != nil {
		return err
	}
	if !stores.Saved().Whole {
		return v.pull(ctx)
	}
	err := stores.CatchUp(ctx)
	if err == nil {
		err = v.runRaft(ctx)
	}
	return v.afterRaftStopped(ctx, err)
}

// afterRaftStopped deals with the cause for which raft stopped or could not start.
// It returns nil if the next step can go on at once.
func (v *supervisor) afterRaftStopped(ctx context.Context, cause error) error {
	s := v.replica
	health := s.state.Health()
	switch {
	case cause == nil || ctx.Err() != nil:
		return nil
	case health.Halted != nil && !disk.Full(health.Halted):
		return permanent{health.Halted}
	case disk.Full(cause):
		return fmt.Errorf("%w: %w", state.ErrDiskFull, cause)
	case errors.Is(cause, journal.ErrBehind):
		s.logger.Info("replica: the log has moved on, so the records are copied again")
		return v.requirePull(false)
	case errors.Is(cause, errPackLost), health.PackDamaged && s.peers().canReplacePack(ctx):
		s.logger.Warn("replica: the pack is damaged, so the records are copied again")
		return v.requirePull(true)
	case errors.Is(cause, errTalliesPartial):
		s.logger.Warn("replica: click tallies were lost, so the prefix is copied again")
		return v.requirePull(false)
	case errors.Is(cause, journal.ErrDamaged):
		return v.repairLog(ctx, cause)
	}
	return permanent{cause}
}

// wantedGroup returns the group that this catalog puts the replica in, or why there is none.
func (v *supervisor) wantedGroup(catalog *cluster.Catalog) (string, error) {
	saved := v.replica.state.Saved()
	entry := catalog.Prefix(v.replica.prefix)
	switch {
	case entry.Has(v.replica.node) && (entry.State == cluster.Joining || saved.Group == ""):
		return entry.Group, nil
	case saved.Group == "":
		return "", errNotAdded
	case catalog == nil, saved.Claim != "", entry.Group == saved.Group:
		// A replica stays in its group even after the catalog has dropped it, since its vote may be needed to remove
		// it.
		return saved.Group, nil
	case entry.State == "" || entry.State == cluster.Joining:
		return "", errCancelled
	}
	return "", errReplaced
}

// enterGroup begins or joins the group that the catalog has for this node.
func (v *supervisor) enterGroup(ctx context.Context) error {
	s := v.replica
	// Both choices come from one catalog. If the group came from a newer one, the node
	// that should begin the group would join it, and wait for a copy that nobody has.
	catalog := s.catalog.Current()
	entry := catalog.Prefix(s.prefix)
	group, err := v.wantedGroup(catalog)
	if err != nil || group == s.state.Saved().Group {
		return err
	}
	if entry.Group != group || entry.State != cluster.Joining || entry.Nodes[0] != s.node {
		return s.state.Join(group)
	}
	// This node begins the new group. Data from an earlier join is kept, since it may be all that is left of some keys,
	// and the copy from the root never takes a record back to an older revision.
	return s.state.StandAlone(ctx, group, "")
}

// runRaft runs raft and the replica's upkeep until there is something else to do.
func (v *supervisor) runRaft(ctx context.Context) error {
	s := v.replica
	var upkeep sync.WaitGroup
	upkeepCtx, stopUpkeep := context.WithCancel(ctx)
	defer upkeep.Wait()
	defer stopUpkeep()
	care := maintenance{replica: s}
	care.beginMigration(upkeepCtx, &upkeep)

	group := s.state.Saved().Group
	j, err := journal.Start(s.state.Log(), journal.Config{
		Node: s.node, Machine: s.state, Network: s.peers().send, Lead: leadership{s}.run, Changed: s.changes.beat,
		CheckpointBytes: s.config.CheckpointBytes,
		KeptBytes:       min(keptCheckpoints*s.config.CheckpointBytes, s.volume.Latest().ReserveBytes),
		HasRoom:         func() bool { return s.volume.Headroom() >= 2 },
		NeedsLog:        s.state.NeedsLog,
		Logger:          s.logger,
	})
	if err != nil {
		return err
	}
	s.journal.Store(j)
	v.setTrouble(nil)
	defer context.AfterFunc(j.Running(), stopUpkeep)()
	care.begin(upkeepCtx, j, &upkeep)

	needsPull := v.awaitReasonToStop(ctx, j, group)
	if s.volume.Full() || disk.Full(context.Cause(j.Running())) {
		// The full disk is reported before raft is closed, since the last checkpoint may wait until there is room.
		v.setTrouble(state.ErrDiskFull)
	}
	err = j.Close()
	stopUpkeep()
	upkeep.Wait()
	if _, tailErr := s.state.ReadTail(); tailErr != nil {
		// The stopped journal stays in place, so the replica never again claims to have every write.
		return errors.Join(err, tailErr)
	}
	s.journal.Store(nil)
	return cmp.Or(err, needsPull)
}

// awaitReasonToStop waits until raft has stopped or must stop. It returns errPackLost or errTalliesPartial if that
// damage is to be repaired by copying another replica's data, and otherwise nil.
func (v *supervisor) awaitReasonToStop(ctx context.Context, j *journal.Journal, group string) (needsPull error) {
	s := v.replica
	for ctx.Err() == nil && j.Running().Err() == nil {
		catalog, changed := s.catalog.Watch()
		wanted, _ := v.wantedGroup(catalog)
		health := s.state.Health()
		switch {
		case health.PackDamaged && s.peers().canReplacePack(ctx):
			needsPull = errPackLost
		case health.LacksTallies() && s.peers().canReplaceTallies(ctx):
			needsPull = errTalliesPartial
		}
		if needsPull != nil || wanted != group || s.volume.Full() || health.NeedsReopening() {
			s.TransferLeadership()
			return needsPull
		}
		select {
		case <-ctx.Done():
		case <-j.Running().Done():
		case <-changed:
		case <-v.wake:
		}
	}
	return nil
}

// trouble returns the error that keeps the replica out of its raft group, or nil if there is none.
func (v *supervisor) trouble() error {
	if trouble := v.lastTrouble.Load(); trouble != nil {
		return *trouble
	}
	return nil
}

// setTrouble records what keeps the replica out of its group, tells the routers, and logs it if it is new.
func (v *supervisor) setTrouble(trouble error) {
	known := v.trouble()
	v.lastTrouble.Store(&trouble)
	v.replica.changes.beat()
	logger := v.replica.logger
	_, isPermanent := errors.AsType[permanent](trouble)
	switch {
	case fmt.Sprint(known) == fmt.Sprint(trouble), errors.Is(trouble, errNotAdded):
	case trouble == nil && errors.Is(known, wire.ErrFull):
		logger.Info("the disk has room again, and the replica is back in its group")
	case trouble == nil:
	case isPermanent:
		logger.Error("writes have stopped until the next start; redirects go on", "cause", trouble)
	default:
		logger.Warn("the replica takes no part in its group for now", "cause", trouble)
	}
}
