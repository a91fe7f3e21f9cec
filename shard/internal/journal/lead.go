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

// LeaderTerm returns the term in which this node is the leader, or an error if it is not the leader. When it succeeds,
// every entry of an earlier term has been applied. The node may not yet know that another leader has been elected;
// ConfirmLeadership checks that.
func (j *Journal) LeaderTerm() (term uint64, err error) {
	if j.running.Err() != nil {
		return 0, fmt.Errorf("%w: %s", wire.ErrNoLeader, context.Cause(j.running).Error())
	}
	term = j.leadTerm.Load()
	if term == 0 || j.raft.State() != raft.Leader || j.raft.CurrentTerm() != term {
		return 0, errNotLeading
	}
	return term, nil
}

// watchLeadership keeps leadTerm up to date, and runs Config.Lead while this node is the leader.
func (j *Journal) watchLeadership() {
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
		term := j.raft.CurrentTerm()
		// The barrier returns once all earlier entries have been applied.
		if leads && j.await(j.raft.Barrier(0)) == nil {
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

// confirmations lets concurrent calls to ConfirmLeadership share one round of messages to the voters.
type confirmations struct {
	mu sync.Mutex
	// next is the round that new callers join. It is nil if no caller is waiting for a round to start.
	next *round
	// asking is true while runConfirmations runs.
	asking bool
}

// round is one poll of the voters. A caller may join it only before it starts, because an answer that was given before
// the call would prove nothing.
type round struct {
	done chan struct{}
	// term is the leader's term if a majority confirmed it, and 0 otherwise.
	term uint64
}

// ConfirmLeadership checks with a majority of the voters that this node still leads in the given term. It returns nil
// only if no node had led in a later term when ConfirmLeadership was called. raft's VerifyLeader is not used, because
// it also counts replicas that have no vote.
func (j *Journal) ConfirmLeadership(ctx context.Context, term uint64) error {
	if now, err := j.LeaderTerm(); err != nil || now != term {
		return errNotLeading
	}
	if j.Members().IsOnlyVoter(j.config.Node) {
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
		go j.runConfirmations()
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

// runConfirmations runs one round after another, until no caller is waiting.
func (j *Journal) runConfirmations() {
	c := &j.confirmations
	for {
		c.mu.Lock()
		current := c.next
		c.next = nil
		c.asking = current != nil
		c.mu.Unlock()
		if current == nil {
			return
		}
		if term, err := j.LeaderTerm(); err == nil && j.majorityConfirms(term) {
			current.term = term
		}
		close(current.done)
	}
}

// majorityConfirms asks each voter for its term, and reports whether a majority has seen none later than term.
func (j *Journal) majorityConfirms(term uint64) bool {
	voters := j.Members().Voters
	answers := make(chan bool, len(voters))
	for _, voter := range voters {
		go func() {
			if voter == j.config.Node {
				answers <- j.raft.CurrentTerm() == term
				return
			}
			// The call is not cancelled once a majority has answered, because that would close its connection.
			reply, err := j.transport.call(voter, message{AskTerm: true}, raftTimeout)
			answers <- err == nil && reply.Term <= term
		}()
	}
	agreed := 0
	for range voters {
		if <-answers {
			agreed++
			if agreed > len(voters)/2 {
				return true
			}
		}
	}
	return false
}

// progress tracks how up to date a follower's stores are. The leader's messages carry the index that it has applied.
// Once the follower has applied that index too, it is current as of the time when the message arrived.
type progress struct {
	mu sync.Mutex
	// goal is the index that the leader had applied at the time goalAt.
	goal   uint64
	goalAt time.Time
	// currentAt is the goalAt of the previous goal, which the follower has already reached.
	currentAt time.Time
}

// observe takes the leader's applied index as the next goal, if the follower has reached the present goal.
func (p *progress) observe(leaderApplied, applied uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if applied >= p.goal {
		p.currentAt = p.goalAt
		p.goal, p.goalAt = leaderApplied, time.Now()
	}
}

// CurrentAt returns a time such that this replica has applied every write that was acknowledged before it. It returns
// the zero time if the replica has not caught up with a leader since the journal started.
func (j *Journal) CurrentAt() time.Time {
	j.progress.mu.Lock()
	defer j.progress.mu.Unlock()
	if _, err := j.LeaderTerm(); err == nil {
		j.progress.goal, j.progress.goalAt = 0, time.Now()
	}
	if j.config.Machine.Applied() >= j.progress.goal {
		return j.progress.goalAt
	}
	return j.progress.currentAt
}

// await waits for a raft future and returns its error. It also returns when the journal stops, because raft can leave a
// future unanswered when it shuts down.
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
