package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// Receive answers a message from another node's journal.
func (j *Journal) Receive(ctx context.Context, data []byte) ([]byte, error) {
	request, err := decode[message](data)
	if err != nil {
		return nil, fmt.Errorf("decode a message of the log: %w", err)
	}
	if own := j.log.State().Group; request.Group != own {
		return nil, fmt.Errorf("this replica is of group %s, not %.20s", own, request.Group)
	}
	answer, err := j.answer(ctx, request)
	// The halt is checked after raft has answered, because a halt may mean that raft's vote or term was not saved.
	if err := errors.Join(err, j.halted()); err != nil {
		return nil, err
	}
	return encode(answer)
}

func (j *Journal) answer(ctx context.Context, request message) (answer reply, err error) {
	switch {
	case request.Append != nil:
		if slices.Contains(request.Append.Entries, nil) {
			return answer, errors.New("an entry is missing")
		}
		j.dropCompactedEntries(request.Append)
		err = deliver(ctx, j, raft.RPC{Command: request.Append}, &answer.Append)
		if err == nil && request.Applied != nil && answer.Append.Term == request.Append.Term {
			j.progress.observe(*request.Applied, j.config.Machine.Applied())
		}
	case request.Vote != nil:
		err = deliver(ctx, j, raft.RPC{Command: request.Vote}, &answer.Vote)
	case request.PreVote != nil:
		err = deliver(ctx, j, raft.RPC{Command: request.PreVote}, &answer.PreVote)
	case request.TimeoutNow != nil:
		err = deliver(ctx, j, raft.RPC{Command: request.TimeoutNow}, &answer.TimeoutNow)
	case request.Install != nil:
		answer.Install, err = j.install(ctx, request)
	case request.Spare > 0:
		answer.Spare, err = j.answerRepair(request.Spare)
	case request.Keep:
		j.retainUntil.Store(new(time.Now().Add(retentionPeriod)))
	}
	answer.Term = j.raft.CurrentTerm()
	return answer, err
}

// dropCompactedEntries removes from a request the entries at or before this log's oldest snapshot. Those entries were
// committed, so they match the leader's. raft can no longer look them up to check that, and would refuse the request
// for ever.
func (j *Journal) dropCompactedEntries(request *raft.AppendEntriesRequest) {
	if oldest := j.log.State().oldest().Index; request.PrevLogEntry < oldest {
		request.PrevLogEntry = 0
		request.Entries = slices.DeleteFunc(request.Entries, func(stored *raft.Log) bool { return stored.Index <= oldest })
	}
}

// install passes the leader's snapshot to raft, unless this replica already has a snapshot that is at least as new.
func (j *Journal) install(ctx context.Context, request message) (response raft.InstallSnapshotResponse, err error) {
	j.checkpointing.Lock()
	defer j.checkpointing.Unlock()
	if request.Install.LastLogIndex <= j.log.State().newest().Index {
		// raft would install even an older snapshot, and so move backwards.
		return raft.InstallSnapshotResponse{Term: j.raft.CurrentTerm(), Success: true}, nil
	}
	err = deliver(context.WithoutCancel(ctx), j, raft.RPC{Command: request.Install, Reader: bytes.NewReader(request.Snapshot)}, &response)
	return response, err
}

// deliver hands a request to raft, and waits for its response.
func deliver[T any](ctx context.Context, j *Journal, rpc raft.RPC, into *T) error {
	responses := make(chan raft.RPCResponse, 1)
	rpc.RespChan = responses
	request, ok := rpc.Command.(*raft.AppendEntriesRequest)
	if ok && isHeartbeat(request) && request.Term == j.raft.CurrentTerm() {
		j.transport.heartbeat(rpc) // A heartbeat must not queue behind entries that wait for the disk.
	} else {
		select {
		case j.transport.requests <- rpc:
		case <-ctx.Done():
			return ctx.Err()
		case <-j.running.Done():
			return j.halted()
		}
	}
	select {
	case response := <-responses:
		if typed, ok := response.Response.(*T); ok {
			*into = *typed
		}
		return response.Error
	case <-ctx.Done():
		return ctx.Err()
	case <-j.running.Done():
		return j.halted()
	}
}
