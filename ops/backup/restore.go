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
	// Dir is the data folder to make. It must be empty, or not exist.
	Dir    string
	Prefix string
	// FromParked restores a prefix that has no dump in the backup from that prefix's keys in the root's dump, where
	// they were parked. If the root has no such keys, the result is an empty folder for the prefix.
	FromParked bool
	// AsNewCluster gives the node the backup's id as its cluster id, and no peers. It can then join only other nodes
	// that were restored from the same backup in this way.
	AsNewCluster bool
	// LooseLimit is how many links may be stored as files. See shard.Config.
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
	// Others lists the prefixes of the backup besides the one that was restored.
	Others []string `json:"others"`
}

// Restore makes the data folder of one prefix from a backup. If it fails, for example because the backup is not intact,
// it removes everything that it has made.
func Restore(ctx context.Context, from io.Reader, options RestoreOptions) (Restored, error) {
	r, err := newReader(from)
	if err != nil {
		return Restored{}, err
	}
	restored := Restored{Cluster: r.Cluster, Peers: []string{}, Others: []string{}}
	if options.AsNewCluster {
		restored.Cluster = r.ID
		r.Nodes = nil
	}
	var peers []cluster.Member
	for _, peer := range r.Nodes {
		peers = append(peers, cluster.Member{ID: peer.ID, Address: peer.Address, Prefix: peer.Prefix, Cluster: r.Cluster})
		restored.Peers = append(restored.Peers, peer.Address.String())
	}
	read := func(sink wire.DumpSink) error {
		source := options.Prefix
		var parked Prefix
		if options.FromParked {
			source = root
			sink = filterByPrefix(options.Prefix[0], parked.describingSink(r.Began, sink))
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
		restored.Prefix = parked
		restored.Prefix.Prefix = options.Prefix
		return nil
	}
	identity := cluster.Identity{Cluster: restored.Cluster, Prefix: options.Prefix}
	identity, err = cluster.FillFolder(options.Dir, identity, peers, func(folder *cluster.Folder) error {
		config := shard.Config{Folder: folder, Logger: options.Logger, LooseLimit: options.LooseLimit}
		if err := shard.Restore(ctx, config, read); err != nil {
			return err
		}
		if options.Prefix != root {
			return nil
		}
		return folder.MakeSecret()
	})
	restored.Node = identity.Node
	return restored, err
}

// filterByPrefix returns a sink that passes on to sink only the records and rows that belong to one prefix.
func filterByPrefix(prefix byte, sink wire.DumpSink) wire.DumpSink {
	filter := func(prefixOf func(string) byte, take func(string, []byte) error) func(string, []byte) error {
		return func(key string, data []byte) error {
			if prefixOf(key) != prefix {
				return nil
			}
			return take(key, data)
		}
	}
	return wire.DumpSink{Begin: sink.Begin, Add: filter(ring.Prefix, sink.Add), Row: filter(wire.RowPrefix, sink.Row)}
}
