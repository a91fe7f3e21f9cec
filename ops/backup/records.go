package backup

import (
	"fmt"
	"io"

	"shortring/internal/cluster"
	"shortring/internal/wire"
	"shortring/shard"
)

// RecordsFor verifies a backup, and returns access to the records and rows that it has of one node's prefix, for the
// repair of that node. The backup is read several times, so every call of open must return the same backup from its
// start.
func RecordsFor(identity cluster.Identity, open func() (io.ReadCloser, error)) (*shard.OldRecords, error) {
	// read reads the backup to its end, and passes the dump with the given number to sink. No dump has the number 0.
	read := func(dump int, sink wire.DumpSink) (Summary, error) {
		from, err := open()
		if err != nil {
			return Summary{}, err
		}
		defer from.Close()
		r, err := newReader(from)
		if err != nil {
			return Summary{}, err
		}
		// A folder that was restored as a new cluster has the id of the backup as its cluster id.
		if identity.Cluster != r.Cluster && identity.Cluster != r.ID {
			return Summary{}, fmt.Errorf("the backup is of cluster %s, and the data folder of another, %s",
				r.Cluster, identity.Cluster)
		}
		return r.readDumps(func(_ string, number int) bool { return number == dump }, sink)
	}
	summary, err := read(0, wire.DumpSink{})
	if err != nil {
		return nil, err
	}
	prefix, err := summary.find(identity.Prefix)
	if err != nil {
		return nil, err
	}
	taken := prefix.Complete
	if taken.IsZero() {
		taken = summary.Began
	}
	begin := func(wire.DumpHeader) error { return nil }
	return &shard.OldRecords{
		Taken: taken,
		Each: func(visit func(key string, data []byte) error) error {
			_, err := read(prefix.dump, wire.DumpSink{Begin: begin, Add: visit})
			return err
		},
		EachRow: func(visit func(key string, data []byte) error) error {
			skip := func(string, []byte) error { return nil }
			_, err := read(prefix.dump, wire.DumpSink{Begin: begin, Add: skip, Row: visit})
			return err
		},
	}, nil
}
