package journal

import (
	"encoding/binary"
	"fmt"

	"github.com/hashicorp/raft"

	"shortring/internal/wire"
)

// An entry is a version byte, the term in which its commands were decided, the
// index that its leader had applied by then, and the commands.
const (
	entryVersion     = 1
	entryHeaderBytes = 1 + 8 + 8
)

var errVoid = fmt.Errorf("%w: its leader changed", wire.ErrUnavailable)

type entry struct {
	void bool
	// committed lets a replica that starts without a quorum apply nearly all of its log.
	committed uint64
	commands  []byte
}

func beginEntry(term, committed uint64, commandBytes int) []byte {
	data := append(make([]byte, 0, entryHeaderBytes+commandBytes), entryVersion)
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(data, term), committed)
}

func parseEntry(stored *raft.Log) (entry, error) {
	data := stored.Data
	if len(data) < entryHeaderBytes || data[0] != entryVersion {
		return entry{}, fmt.Errorf("log entry %d: %w", stored.Index, ErrDamaged)
	}
	found := entry{committed: binary.BigEndian.Uint64(data[1+8:])}
	// Between the two terms another leader may have written the same keys.
	if found.void = binary.BigEndian.Uint64(data[1:]) != stored.Term; !found.void {
		found.commands = data[entryHeaderBytes:]
	}
	return found, nil
}

// fsm is the journal as raft sees it.
type fsm struct{ *Journal }

// Apply returns the entry's outcome: an error, or nil.
func (f fsm) Apply(stored *raft.Log) any {
	if err := f.halted(); err != nil {
		return err
	}
	found, err := parseEntry(stored)
	// A pull, or the replay before the start, may have got further than raft knows.
	if stored.Index > f.config.Machine.Applied() {
		if err == nil {
			err = f.config.Machine.Apply(stored.Index, found.commands)
		}
		if err != nil {
			f.halt(err)
			return f.halted()
		}
	}
	if f.uncutBytes.Add(int64(len(stored.Data))) >= f.config.CheckpointBytes {
		f.checkpointDue.Ring()
	}
	if found.void {
		return errVoid
	}
	return nil
}

// StoreConfiguration has raft count a change of members as applied. It would else take no snapshot before the next write.
func (fsm) StoreConfiguration(uint64, raft.Configuration) {}
