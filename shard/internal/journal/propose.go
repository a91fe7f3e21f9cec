package journal

import (
	"fmt"
	"sync"

	"shortring/internal/bell"
	"shortring/internal/wire"
)

const (
	// maxQueuedBytes bounds the proposals that wait for the log.
	maxQueuedBytes = 64 << 20

	// fullEntryBytes is the size past which an entry takes no more proposals.
	fullEntryBytes = 1 << 20

	// entriesInFlight lets one entry be synced while the one before is applied.
	// With more, proposals would stop gathering, and each would pay for a sync.
	entriesInFlight = 2

	// maxCheckpointsBehind bounds the log, in multiples of CheckpointBytes.
	maxCheckpointsBehind = 16
)

type proposal struct {
	term     uint64
	commands []byte
	done     func(error)
}

// queue holds the proposals that wait to share an entry.
type queue struct {
	mu        sync.Mutex
	proposals []proposal
	bytes     int
	waiting   bell.Bell
}

// Propose appends commands that were decided in the given term, and calls done,
// exactly once, when the outcome is known or never will be. done must not block.
func (j *Journal) Propose(term uint64, commands []byte, done func(error)) {
	if err := j.enqueue(proposal{term: term, commands: commands, done: done}); err != nil {
		done(err)
		return
	}
	j.queue.waiting.Ring()
}

func (j *Journal) enqueue(p proposal) error {
	j.queue.mu.Lock()
	defer j.queue.mu.Unlock()
	// Checked under the lock, so that nothing slips in behind the last drain.
	if err := j.halted(); err != nil {
		return err
	}
	if j.queue.bytes+len(p.commands) > maxQueuedBytes {
		return wire.ErrBusy
	}
	if j.uncutBytes.Load() > maxCheckpointsBehind*j.config.CheckpointBytes {
		return fmt.Errorf("%w: the disk is behind the log", wire.ErrBusy)
	}
	j.queue.proposals = append(j.queue.proposals, p)
	j.queue.bytes += len(p.commands)
	return nil
}

// take removes the oldest proposals: all of one term, up to a full entry.
func (q *queue) take() (batch []proposal, bytes int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	count := 0
	for count < len(q.proposals) && bytes < fullEntryBytes && q.proposals[count].term == q.proposals[0].term {
		bytes += len(q.proposals[count].commands)
		count++
	}
	batch = q.proposals[:count:count]
	q.proposals, q.bytes = q.proposals[count:], q.bytes-bytes
	if len(q.proposals) > 0 {
		q.waiting.Ring()
	}
	return batch, bytes
}

func (j *Journal) commitProposals() {
	var committers sync.WaitGroup
	for range entriesInFlight {
		committers.Go(func() {
			for j.running.Err() == nil {
				select {
				case <-j.queue.waiting:
					j.commitBatch()
				case <-j.running.Done():
				}
			}
		})
	}
	committers.Wait()
	for j.commitBatch() {
		// Each refuses what was still waiting.
	}
}

// commitBatch puts the waiting proposals in one entry, and reports whether there were any.
func (j *Journal) commitBatch() bool {
	batch, bytes := j.queue.take()
	if len(batch) == 0 {
		return false
	}
	data := beginEntry(batch[0].term, j.config.Machine.Applied(), bytes)
	for _, p := range batch {
		data = append(data, p.commands...)
	}
	err := j.halted()
	if err == nil {
		future := j.raft.Apply(data, 0)
		if err = j.await(future); err == nil {
			err, _ = future.Response().(error)
		}
	}
	for _, p := range batch {
		p.done(err)
	}
	return true
}
