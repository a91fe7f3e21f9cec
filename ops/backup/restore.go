package backup

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"shortring/internal/cluster"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard"
)

// RestoreOptions says what to restore, and where.
type RestoreOptions struct {
	// Dir must be empty, or not exist.
	Dir    string
	Prefix string
	// FromParked takes a prefix that the backup lacks from the keys that were parked on its root, even if there are none.
	FromParked bool
	// AsNewCluster makes a node of a cluster that only other such copies of the same backup are in.
	AsNewCluster bool
	// LooseLimit is as for a shard.
	LooseLimit *int64
	Logger     *slog.Logger
}

// Restored describes a data folder that was made from a backup.
type Restored struct {
	Prefix
	Node    string `json:"node"`
	Cluster string `json:"cluster"`
	// Peers are the cluster addresses at which the node will look for the others.
	Peers []string `json:"peers"`
	// Others are the backup's other prefixes.
	Others []string `json:"others"`
}

// Restore makes the data folder of one prefix. Unless the backup is whole, it leaves nothing.
func Restore(ctx context.Context, from io.Reader, options RestoreOptions) (Restored, error) {
	r, err := newReader(from)
	if err != nil {
		return Restored{}, err
	}
	restored := Restored{Cluster: r.Cluster, Peers: []string{}, Others: []string{}}
	if options.AsNewCluster {
		restored.Cluster, r.Nodes = r.ID, nil
	}
	var peers []cluster.Member
	for _, peer := range r.Nodes {
		peers = append(peers, cluster.Member{ID: peer.ID, Address: peer.Address, Prefix: peer.Prefix, Cluster: r.Cluster})
		restored.Peers = append(restored.Peers, peer.Address.String())
	}
	read := func(sink wire.DumpSink) error {
		source, parked := options.Prefix, Prefix{}
		if options.FromParked {
			source, sink = root, keysOf(options.Prefix[0], parked.describing(r.Began, sink))
		}
		summary, err := r.readDumps(func(prefix string, _ int) bool { return prefix == source }, sink)
		if err != nil {
			return err
		}
		for _, other := range summary.Prefixes {
			if other.Prefix != options.Prefix {
				restored.Others = append(restored.Others, other.Prefix)
			}
		}
		restored.Prefix, err = summary.find(options.Prefix)
		switch {
		case !options.FromParked:
			return err
		case err == nil:
			return fmt.Errorf("the backup has prefix %s itself; leave out --from-parked", options.Prefix)
		}
		restored.Prefix, restored.Prefix.Prefix = parked, options.Prefix
		return nil
	}
	identity, err := cluster.FillFolder(options.Dir, cluster.Identity{Cluster: restored.Cluster, Prefix: options.Prefix}, peers, func(folder *cluster.Folder) error {
		config := shard.Config{Folder: folder, Logger: options.Logger, LooseLimit: options.LooseLimit}
		if err := shard.Restore(ctx, config, read); err != nil || options.Prefix != root {
			return err
		}
		return folder.MakeSecret()
	})
	restored.Node = identity.Node
	return restored, err
}

// keysOf returns a sink that passes on only the keys of one prefix.
func keysOf(prefix byte, sink wire.DumpSink) wire.DumpSink {
	only := func(prefixOf func(string) byte, take func(string, []byte) error) func(string, []byte) error {
		return func(key string, data []byte) error {
			if prefixOf(key) != prefix {
				return nil
			}
			return take(key, data)
		}
	}
	return wire.DumpSink{Begin: sink.Begin, Add: only(ring.Prefix, sink.Add), Row: only(wire.RowPrefix, sink.Row)}
}
