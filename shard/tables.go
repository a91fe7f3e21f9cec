package shard

import (
	"context"
	"fmt"
	"math/rand/v2"

	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/mirror"
	"shortring/internal/table"
	"shortring/internal/wire"
	"shortring/shard/internal/state"
)

var errMirrorBehind = fmt.Errorf("%w: the root is catching up with a newer copy of the accounts", wire.ErrNoLeader)

// ReadRows implements wire.Shard.
func (s *replica) ReadRows(ctx context.Context, query wire.RowQuery) ([]table.Row, error) {
	guard := s.beforeRead()
	before := s.catalog.Current()
	view, err := s.state.View()
	if err != nil {
		return nil, err
	}
	rows, err := view.ReadRows(query)
	view.Close()
	switch {
	case !s.heldSince(before, query.Prefix):
		return nil, wire.ErrMoved
	case err != nil:
		return nil, err
	}
	return rows, guard.confirm(ctx)
}

// ChangeRows implements wire.Shard.
func (s *replica) ChangeRows(ctx context.Context, change wire.RowChange) error {
	if err := change.Validate(); err != nil {
		return err
	}
	if !s.holds(s.catalog.Current(), s.prefix) {
		return wire.ErrMoved
	}
	if !s.InCatalogGroup() {
		return s.beforeRead().err
	}
	keys, onRoot := keysToLock(change.Change)
	if onRoot {
		// The locks on keys are not fair, so changes to the root's tables first queue here.
		if err := s.rootRows.Acquire(ctx, 1); err != nil {
			return fmt.Errorf("%w: %w", wire.ErrBusy, err)
		}
		defer s.rootRows.Release(1)
	}
	return s.Commit(ctx, keys, func(view state.View) (state.Commands, error) { return s.decideChange(view, change, onRoot) })
}

// keysToLock returns the keys that keep other writers away from a change's rows, and whether any row is of the root's
// tables. Those all share one key. A link's rows share the link's key, so that a change cannot race with its erasure.
func keysToLock(change table.Change) (keys []string, onRoot bool) {
	onRoot = change.EraseUser != ""
	for _, key := range change.Keys() {
		switch table.Of(key).Placement {
		case table.OnRoot:
			onRoot = true
		case table.WithLink:
			keys = append(keys, table.LinkOf(key))
		case table.WithPrefix:
			// No link's key holds a zero byte, so this one is never a link's.
			keys = append(keys, "\x00"+key)
		}
	}
	if onRoot {
		keys = append(keys, wire.MirrorKey)
	}
	return keys, onRoot
}

func (s *replica) decideChange(view state.View, change wire.RowChange, onRoot bool) (state.Commands, error) {
	catalog := s.catalog.Current()
	if err := s.mayWrite(catalog, change.Prefix()); err != nil {
		return nil, err
	}
	// A founder has no catalog yet, and begins with the latest format.
	clusterFormat := format.Latest
	var epoch int64
	if catalog != nil {
		clusterFormat = catalog.ClusterFormat()
		epoch = catalog.Epoch
	}
	if change.Format() > clusterFormat {
		return nil, wire.ErrUpgrading
	}
	// The root's tables may use all of the reserve, so that a token can always be revoked.
	if !onRoot && s.volume.Headroom() < 1 {
		return nil, s.whyFull()
	}
	version, err := view.MirrorVersion()
	if err != nil {
		return nil, err
	}
	if onRoot && change.Seen.Compare(version) > 0 {
		return nil, errMirrorBehind
	}
	plan, err := view.PlanChange(change.Change)
	if err != nil || len(plan.Commands) == 0 {
		return nil, err
	}
	commands := plan.Commands
	if plan.ChangesMirror {
		next := mirror.Version{Epoch: max(version.Epoch, epoch), Revision: version.Revision + 1, Stamp: rand.Uint64()}
		commands = commands.SetMirrorVersion(version, next)
	}
	if !plan.AltersRows {
		return commands, nil
	}
	var events eventList
	events.add(change.Prefix(), change.Audit)
	return s.events.appendTo(commands, events), nil
}

// Mirror implements wire.Shard: it returns the update for a router's copy of the mirrored tables. Any replica of the
// root answers with what it has, since a router never goes back to an older version. If the router has a newer version
// than the leader, the leader was restored, and first takes the router's copy.
func (s *replica) Mirror(ctx context.Context, request wire.MirrorRequest) (mirror.Update, error) {
	if s.prefix != cluster.Root || !s.namedIn(s.entry()) || !s.InCatalogGroup() {
		return mirror.Update{}, wire.ErrMoved
	}
	ctx, view, err := s.state.LongView(ctx)
	if err != nil {
		return mirror.Update{}, err
	}
	defer view.Close()
	update, own, err := view.MirrorUpdate(request.Since)
	if err != nil || request.Since.Compare(own) <= 0 {
		return update, err
	}
	if s.leadsRoot() != nil || s.catalog.Current().ClusterFormat() < format.Tables {
		return mirror.Update{}, nil
	}
	if err := s.rootRows.Acquire(ctx, 1); err != nil {
		return mirror.Update{}, err
	}
	defer s.rootRows.Release(1)
	return mirror.Update{}, s.jobs.CatchUpMirror(ctx, view, request.Node)
}
