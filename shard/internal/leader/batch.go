package leader

import (
	"context"

	"shortring/shard/internal/state"
)

// maxBatchBytes bounds one log entry of a job, and so how long it holds up the writes behind it.
const maxBatchBytes = 1 << 20

// commandBatch sends commands that need no lock through the log, many to an entry.
type commandBatch struct {
	replica Replica
	// limit is how many commands one entry may have.
	limit    int
	commands state.Commands
	count    int
}

// extend replaces the batch's commands by the given ones, which must be the same with one command appended. It commits
// the batch once that is full.
func (b *commandBatch) extend(ctx context.Context, commands state.Commands) error {
	b.commands = commands
	b.count++
	if b.count < b.limit && len(b.commands) < maxBatchBytes {
		return nil
	}
	return b.flush(ctx)
}

func (b *commandBatch) flush(ctx context.Context) error {
	commands := b.commands
	b.commands = nil
	b.count = 0
	if len(commands) == 0 {
		return nil
	}
	return b.replica.Commit(ctx, nil, func(state.View) (state.Commands, error) { return commands, nil })
}

// recordBatch gathers records, so that many share one log entry.
type recordBatch struct {
	commit  func(keys []string, records [][]byte) error
	keys    []string
	records [][]byte
	bytes   int
}

func (b *recordBatch) add(key string, record []byte) error {
	b.keys = append(b.keys, key)
	b.records = append(b.records, record)
	b.bytes += len(record)
	if len(b.keys) < handedOverPerEntry && b.bytes < maxBatchBytes {
		return nil
	}
	return b.flush()
}

func (b *recordBatch) flush() error {
	keys, records := b.keys, b.records
	*b = recordBatch{commit: b.commit}
	if len(keys) == 0 {
		return nil
	}
	return b.commit(keys, records)
}

// setRecords stores records as they are, unless one that is as new is stored. A nil record removes its key.
func (j *Jobs) setRecords(ctx context.Context, keys []string, records [][]byte, bulk bool) error {
	return j.Replica.Commit(ctx, keys, func(view state.View) (commands state.Commands, err error) {
		for i := 0; i < len(keys) && err == nil; i++ {
			commands, err = withRecord(commands, view, keys[i], records[i], bulk)
		}
		return commands, err
	})
}

// withRecord adds the command that setRecords needs for one key, if it needs any. A damaged record is replaced.
func withRecord(commands state.Commands, view state.View, key string, data []byte, bulk bool) (state.Commands, error) {
	stored, _ := view.Read(key)
	held, err := state.DecodeRecord(key, stored)
	if err != nil {
		stored = nil
	}
	record, err := state.DecodeRecord(key, data)
	if err != nil || data != nil && record.Revision <= held.Revision {
		return commands, err
	}
	return commands.Write(key, stored, data, bulk), nil
}
