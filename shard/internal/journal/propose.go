package journal

import (
	"fmt"
	"sync"

	"shortring/internal/bell"
	"shortring/internal/wire"
)

const (
	// maxQueuedBytes limits the total size of the proposals that wait to be logged. Further ones get wire.ErrBusy.
	maxQueuedBytes = 64 << 20

	// fullEntryBytes is the size at which no more proposals are added to a log entry.
	fullEntryBytes = 1 << 20

	// entriesInFlight is how many entries may be in raft at once. Two lets one entry be synced while the previous entry
	// is applied. With more, proposals would no longer gather in the queue, and each would pay for its own sync.
	entriesInFlight = 2

	// maxCheckpointsBehind limits the log that awaits a checkpoint, in multiples of Config.CheckpointBytes. Past the
	// limit, proposals get wire.ErrBusy.
	maxCheckpointsBehind = 16
)

type proposal struct {
	term     uint64
	commands []byte
	done     func(error)
}

// queue holds the proposals that wait to be combined into a log entry.
type queue struct {
	mu        sync.Mutex
	proposals []proposal
	bytes     int
	waiting   bell.Bell
}

// Propose adds commands to the log. term is the term in which the leader decided on them; if they are logged in another
// term, they are not applied. Propose calls done exactly once, when the outcome is known or can no longer be learned.
// done must not block.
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
	// This is checked under the lock, so that no proposal is queued after commitProposals has emptied the queue for the
	// last time.
	if err := j.halted(); err != nil {
		return err
	}
	if j.queue.bytes+len(p.commands) > maxQueuedBytes {
		return wire.ErrBusy
	}
	if j.bytesSinceCheckpoint.Load()-j.putOffBytes.Load() > maxCheckpointsBehind*j.config.CheckpointBytes {
		return fmt.Errorf("%w: the disk is behind the log", wire.ErrBusy)
	}
	j.queue.proposals = append(j.queue.proposals, p)
	j.queue.bytes += len(p.commands)
	return nil
}

// take removes and returns the oldest proposals, with their total size. It stops once they fill an entry, or at a
// proposal of a different term.
func (q *queue) take() (batch []proposal, bytes int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	count := 0
	for count < len(q.proposals) && bytes < fullEntryBytes && q.proposals[count].term == q.proposals[0].term {
		bytes += len(q.proposals[count].commands)
		count++
	}
	batch = q.proposals[:count:count]
	q.proposals = q.proposals[count:]
	q.bytes -= bytes
	if len(q.proposals) > 0 {
		q.waiting.Ring()
	}
	return batch, bytes
}

// commitProposals moves proposals from the queue into the log until the journal stops.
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
		// The journal has stopped, so each call fails some of the proposals that are still queued.
	}
}

// commitBatch commits the oldest waiting proposals as one entry, and tells each of them the outcome. It reports whether
// any proposal was waiting.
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
		err = j.await(future)
		if err == nil {
			err, _ = future.Response().(error)
		}
	}
	for _, p := range batch {
		p.done(err)
	}
	return true
}
