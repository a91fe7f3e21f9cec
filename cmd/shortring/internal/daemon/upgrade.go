package daemon

import (
	"context"
	"time"

	"shortring/internal/disk"
	"shortring/internal/format"
	"shortring/internal/wire"
)

// formatWait bounds how long a start waits for a cluster of one node to move to the latest format. The move takes only
// one write.
const formatWait = 2 * time.Second

// raiseFormat marks the data folder as having the latest format. A full disk does not stop the start,
// since redirects must go on. The folder is then marked before anything of the new format is written to it.
func (n *Node) raiseFormat() error {
	from := n.folder.Identity.Format
	err := n.folder.RaiseFormat()
	switch {
	case disk.Full(err):
		n.config.Logger.Warn("the data folder keeps its old format until the disk has room", "cause", err)
		return nil
	case err == nil && from < format.Latest:
		n.config.Logger.Info("upgrade: the data folder has a new format, which older releases refuse", "from", from, "to", format.Latest)
	}
	return err
}

// awaitFormat waits a moment for a cluster that consists of this node alone to move to the latest format, so that the
// router does not have to refuse its first calls.
func (n *Node) awaitFormat(ctx context.Context) {
	if len(n.nodes.Members())+len(n.nodes.Unreachable) > 1 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, formatWait)
	defer cancel()
	for ctx.Err() == nil {
		catalog, changed := n.catalog.Watch()
		if catalog == nil || catalog.ClusterFormat() == format.Latest || n.nodes.Status(ctx, n.nodes.Self.ID).Role != wire.Leader {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
