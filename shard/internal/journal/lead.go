package journal

import (
	"context"
	"fmt"
	"sync"

	"github.com/hashicorp/raft"

	"shortring/internal/wire"
)

// Lead returns the term in which this node leads. By then every entry of an
// earlier term has been applied, so what the stores lack does not exist.
func (j *Journal) Lead() (term uint64, err error) {
	if err := j.halted(); err != nil {
		return 0, err
	}
	term = j.leadTerm.Load()
	if term == 0 || j.raft.State() != raft.Leader || j.raft.CurrentTerm() != term {
		return 0, fmt.Errorf("%w: it has no leader yet", wire.ErrUnavailable)
	}
	return term, nil
}

// AwaitLead waits until this node has led for the first time.
func (j *Journal) AwaitLead(ctx context.Context) error {
	select {
	case <-j.led:
	case <-j.running.Done():
	case <-ctx.Done():
		return ctx.Err()
	}
	return j.halted()
}

func (j *Journal) followLeadership() {
	announce := sync.OnceFunc(func() { close(j.led) })
	for {
		select {
		case <-j.running.Done():
			return
		case leads := <-j.raft.LeaderCh():
			j.leadTerm.Store(0)
			term := j.raft.CurrentTerm()
			if leads && j.await(j.raft.Barrier(0)) == nil {
				j.leadTerm.Store(term)
				announce()
			}
		}
	}
}

// await waits for raft's answer. raft can leave a future unanswered when it
// shuts down, so the journal's end is an answer too.
func (j *Journal) await(future raft.Future) error {
	answer := make(chan error, 1)
	go func() { answer <- future.Error() }()
	select {
	case err := <-answer:
		if err != nil {
			return fmt.Errorf("%w: %w", wire.ErrUnavailable, err)
		}
		return nil
	case <-j.running.Done():
		return j.halted()
	}
}
