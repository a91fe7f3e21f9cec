package disk

import (
	"fmt"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const memTableBytes = 16 << 20

// PebbleOptions returns the settings that all stores share. None keeps a log
// of its own: a write is durable once it has been flushed.
func PebbleOptions(on Disk, cacheBytes int64, logger *slog.Logger) *pebble.Options {
	return &pebble.Options{
		FS:                 orderedFS{on.Pebble()},
		FormatMajorVersion: pebble.FormatValueSeparation, // named, since raising it is one-way
		CacheSize:          cacheBytes + 2*memTableBytes, // memtables are charged to it
		MemTableSize:       memTableBytes,
		DisableWAL:         true,
		// Keys are random, so each flush overlaps all others. Merging more of them at a time rewrites less.
		L0CompactionThreshold: 8,
		L0StopWritesThreshold: 48,
		Logger:                pebbleLogger{logger},
		EventListener: &pebble.EventListener{
			// Without a listener, a damaged block ends the process.
			DataCorruption: func(info pebble.DataCorruptionInfo) { logger.Error("a block is damaged", "file", info.Path) },
		},
	}
}

// DirBytes returns the size of the files in a store's directory. Pebble's own
// count would wait for any write that is waiting for room.
func DirBytes(on vfs.FS, dir string) (bytes int64) {
	names, _ := on.List(dir)
	for _, name := range names {
		if file, err := on.Stat(on.PathJoin(dir, name)); err == nil { // else a compaction has removed it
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
