package journal

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"shortring/internal/wire"
)

var errNotLeading = fmt.Errorf("%w: this replica does not lead", wire.ErrNoLeader)

// Lead returns the term in which this node leads. By then every entry of an
// earlier term has been applied. Another may have taken over: see Confirm.
func (j *Journal) Lead() (term uint64, err error) {
	if j.running.Err() != nil {
		return 0, fmt.Errorf("%w: %s", wire.ErrNoLeader, context.Cause(j.running).Error())
	}
	term = j.leadTerm.Load()
	if term == 0 || j.raft.State() != raft.Leader || j.raft.CurrentTerm() != term {
		return 0, errNotLeading
	}
	return term, nil
}

func (j *Journal) followLeadership() {
	var duties sync.WaitGroup
	resign := func() {}
	for j.running.Err() == nil {
		leads := false
		select {
		case <-j.running.Done():
		case leads = <-j.raft.LeaderCh():
		}
		j.leadTerm.Store(0)
		resign()
		j.config.Changed()
		duties.Wait()
		if term := j.raft.CurrentTerm(); leads && j.await(j.raft.Barrier(0)) == nil {
			ctx, cancel := context.WithCancel(j.running)
			resign = cancel
			j.leadTerm.Store(term)
			j.config.Changed()
			duties.Go(func() { j.config.Lead(ctx, j) })
		}
	}
	resign()
	duties.Wait()
}

// confirmations lets the reads that wait at one time share a round of questions.
type confirmations struct {
	mu     sync.Mutex
	next   *round
	asking bool
}

// round has not begun while it can still be joined.
type round struct {
	done chan struct{}
	// term is the one that a majority was found not to have passed, or 0.
	term uint64
}

// Confirm returns nil only if nobody had led in a later term when it was called.
// raft's own check would count replicas that have no vote.
func (j *Journal) Confirm(ctx context.Context, term uint64) error {
	if now, err := j.Lead(); err != nil || now != term {
		return errNotLeading
	}
	if j.Members().Only(j.config.Node) {
		return nil
	}
	c := &j.confirmations
	c.mu.Lock()
	if c.next == nil {
		c.next = &round{done: make(chan struct{})}
	}
	joined := c.next
	if !c.asking {
		c.asking = true
		go j.askInRounds()
	}
	c.mu.Unlock()

	select {
	case <-joined.done:
		if joined.term == term {
			return nil
		}
	case <-ctx.Done():
	}
	return fmt.Errorf("%w: its leader cannot reach a majority", wire.ErrNoLeader)
}

func (j *Journal) askInRounds() {
	for c := &j.confirmations; ; {
		c.mu.Lock()
		current := c.next
		c.next, c.asking = nil, current != nil
		c.mu.Unlock()
		if current == nil {
			return
		}
		if term, err := j.Lead(); err == nil && j.majorityIsAt(term) {
			current.term = term
		}
		close(current.done)
	}
}

func (j *Journal) majorityIsAt(term uint64) bool {
	voters := j.Members().Voters
	answers := make(chan bool, len(voters))
	for _, voter := range voters {
		go func() {
			if voter == j.config.Node {
				answers <- j.raft.CurrentTerm() == term
				return
			}
			// Not cut short once a majority has answered, since that would cost the connection.
			reply, err := j.transport.call(voter, message{AskTerm: true}, raftTimeout)
			answers <- err == nil && reply.Term <= term
		}()
	}
	agreed := 0
	for range voters {
		if <-answers {
			if agreed++; agreed > len(voters)/2 {
				return true
			}
		}
	}
	return false
}

// progress works out how recent a follower's stores are, from what its leader says that it has applied.
type progress struct {
	mu sync.Mutex
	// goal is what the leader had applied at goalAt.
	goal   uint64
	goalAt time.Time
	// currentAt is the latest time whose goal has been reached.
	currentAt time.Time
}

func (p *progress) hear(leaderApplied, applied uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if applied >= p.goal {
		p.currentAt, p.goal, p.goalAt = p.goalAt, leaderApplied, time.Now()
	}
}

// CurrentAt returns a time before which this replica has every acknowledged
// write. It is zero if the replica has not caught up with a leader since its start.
func (j *Journal) CurrentAt() time.Time {
	j.progress.mu.Lock()
	defer j.progress.mu.Unlock()
	if _, err := j.Lead(); err == nil {
		j.progress.goal, j.progress.goalAt = 0, time.Now()
	}
	if j.config.Machine.Applied() >= j.progress.goal {
		return j.progress.goalAt
	}
	return j.progress.currentAt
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
