package journal

import (
	"encoding/binary"
	"fmt"

	"github.com/hashicorp/raft"

	"shortring/internal/wire"
)

// The data of a log entry consists of a version byte, the term in which the commands were proposed, the index that the
// leader had applied at that time, and then the commands.
const (
	entryVersion     = 1
	entryHeaderBytes = 1 + 8 + 8
)

var errLeaderChanged = fmt.Errorf("%w: its leader changed", wire.ErrUnavailable)

// entry is the decoded data of a log entry.
type entry struct {
	// wrongTerm is true if the entry was logged in a term other than the one in which it was proposed. Its commands are
	// then left out.
	wrongTerm bool
	// committed is the index that the leader had applied when it made this entry. It tells a replica that starts
	// without a quorum which entries are safe to apply, and that is nearly all of them.
	committed uint64
	commands  []byte
}

// beginEntry returns the header of an entry, with spare capacity for commandBytes of commands.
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
	// If the terms differ, another leader may have written the same keys in between, so the commands must not be
	// applied.
	found.wrongTerm = binary.BigEndian.Uint64(data[1:]) != stored.Term
	if !found.wrongTerm {
		found.commands = data[entryHeaderBytes:]
	}
	return found, nil
}

// fsm adapts a Journal to raft's FSM interface.
type fsm struct{ *Journal }

// Apply applies a committed entry to the state machine, and halts the journal if that fails. It returns nil or an
// error, which raft passes to the proposer.
func (f fsm) Apply(stored *raft.Log) any {
	if err := f.halted(); err != nil {
		return err
	}
	found, err := parseEntry(stored)
	// The stores may already hold this entry, from a pull or from the replay that ran before raft started.
	if stored.Index > f.config.Machine.Applied() {
		if err == nil {
			err = f.config.Machine.Apply(stored.Index, found.commands)
		}
		if err != nil {
			f.halt(err)
			return f.halted()
		}
	}
	if f.bytesSinceCheckpoint.Add(int64(len(stored.Data))) >= f.config.CheckpointBytes {
		f.checkpointDue.Ring()
	}
	if found.wrongTerm {
		return errLeaderChanged
	}
	return nil
}

// StoreConfiguration does nothing, but its presence makes raft count a membership change as applied. Without it, raft
// would take no snapshot after such a change until the next write.
func (fsm) StoreConfiguration(uint64, raft.Configuration) {}
