package leader

import (
	"context"
	"fmt"

	"shortring/internal/mirror"
	"shortring/internal/wire"
	"shortring/shard/internal/state"
)

// CatchUpMirror replaces the root's mirrored tables (those of which routers keep a copy) by a router's copy, if that is
// newer. So a root that is restored from a backup gets back the users who were added since, and does not bring back
// revoked tokens. The view must come from LongView. The caller must keep other changes to those tables away until
// CatchUpMirror returns.
func (j *Jobs) CatchUpMirror(ctx context.Context, view state.View, router string) error {
	// The version is read under the lock on wire.MirrorKey. A change whose caller has given up may still be in the log,
	// and holds that lock until it is applied.
	var own mirror.Version
	err := j.Replica.Commit(ctx, []string{wire.MirrorKey}, func(view state.View) (_ state.Commands, err error) {
		own, err = view.MirrorVersion()
		return nil, err
	})
	if err != nil {
		return err
	}
	newer, err := j.Nodes.RouterMirror(ctx, router, own)
	if err != nil || !newer.Full {
		return err
	}
	writes, err := view.MirrorDifference(newer.Rows)
	if err != nil {
		return err
	}
	j.Logger.Warn("the root's accounts are older than another node's copy, and are replaced by it", "node", router, "rows", len(writes))
	batch := commandBatch{replica: j.Replica, limit: wire.MaxRowsPerRead}
	for _, row := range writes {
		if err := batch.extend(ctx, batch.commands.SetRow(row)); err != nil {
			return fmt.Errorf("store a router's copy of the accounts: %w", err)
		}
	}
	// The version comes last, so a copy that is cut short is still older than the router's, and is made again.
	batch.commands = batch.commands.SetMirrorVersion(mirror.Version{}, newer.To)
	return batch.flush(ctx)
}
