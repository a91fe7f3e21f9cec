package disk

import (
	"fmt"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const memTableBytes = 16 << 20

// PebbleOptions returns the settings that all Pebble stores share. No store has a write-ahead log of its own, so a
// write is durable only once it has been flushed.
func PebbleOptions(on Disk, cacheBytes int64, logger *slog.Logger) *pebble.Options {
	return &pebble.Options{
		FS:                 orderedFS{on.Pebble()},
		FormatMajorVersion: pebble.FormatValueSeparation, // A fixed version, because raising it cannot be undone.
		CacheSize:          cacheBytes + 2*memTableBytes, // Pebble counts the memtables against the cache.
		MemTableSize:       memTableBytes,
		DisableWAL:         true,
		// Keys are random, so the table of each flush overlaps all the others. Compacting more of those tables at a
		// time rewrites less data in total.
		L0CompactionThreshold: 8,
		L0StopWritesThreshold: 48,
		Logger:                pebbleLogger{logger},
		EventListener: &pebble.EventListener{
			// Without a listener, a damaged block ends the process.
			DataCorruption: func(info pebble.DataCorruptionInfo) { logger.Error("a block is damaged", "file", info.Path) },

			WriteStallBegin: func(pebble.WriteStallBeginInfo) { stalledStores.Add(1) },
			WriteStallEnd:   func() { stalledStores.Add(-1) },
		},
	}
}

// DirBytes returns the total size of the files in a store's directory. Pebble's own metrics are not used, because they
// block while a write is waiting for disk space.
func DirBytes(on vfs.FS, dir string) (bytes int64) {
	names, _ := on.List(dir)
	for _, name := range names {
		// A file that a compaction has removed since the listing is skipped.
		if file, err := on.Stat(on.PathJoin(dir, name)); err == nil {
			bytes += file.Size()
		}
	}
	return bytes
}

type pebbleLogger struct{ logger *slog.Logger }

func (l pebbleLogger) Infof(format string, args ...any) { l.logger.Debug(fmt.Sprintf(format, args...)) }
func (l pebbleLogger) Errorf(format string, args ...any) {
	l.logger.Error(fmt.Sprintf(format, args...))
}
func (l pebbleLogger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
