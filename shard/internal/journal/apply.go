package journal

import (
	"encoding/binary"
	"fmt"

	"github.com/hashicorp/raft"

	"shortring/internal/wire"
)

// An entry is a version byte, the term in which its commands were decided, and
// the commands.
const (
	entryVersion     = 1
	entryHeaderBytes = 1 + 8
)

var errVoid = fmt.Errorf("%w: its leader changed", wire.ErrUnavailable)

func beginEntry(term uint64, commandBytes int) []byte {
	entry := append(make([]byte, 0, entryHeaderBytes+commandBytes), entryVersion)
	return binary.BigEndian.AppendUint64(entry, term)
}

// fsm is the journal as raft sees it.
type fsm struct{ *Journal }

// Apply returns the entry's outcome: an error, or nil.
func (f fsm) Apply(entry *raft.Log) any {
	if err := f.halted(); err != nil {
		return err
	}
	if len(entry.Data) < entryHeaderBytes || entry.Data[0] != entryVersion {
		f.fail(fmt.Errorf("log entry %d is damaged, or from a newer shortring", entry.Index))
		return f.halted()
	}
	if f.uncutBytes.Add(int64(len(entry.Data))) >= f.config.CheckpointBytes {
		nudge(f.checkpointDue)
	}
	// Between the two terms another leader may have written the same keys.
	if binary.BigEndian.Uint64(entry.Data[1:]) != entry.Term {
		return errVoid
	}
	if err := f.config.Machine.Apply(entry.Index, entry.Data[entryHeaderBytes:]); err != nil {
		f.fail(fmt.Errorf("apply log entry %d: %w", entry.Index, err))
		return f.halted()
	}
	f.applied.Store(entry.Index)
	return nil
}
