package journal

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
)

const (
	// appendTimeout limits a call that carries entries or a snapshot. It gives a slow disk time to store a full
	// message.
	appendTimeout = 10 * time.Second

	// fullMessageBytes is the size at which no more entries are added to a message.
	fullMessageBytes = 8 << 20

	// retryInterval is the pause before a failed call to a follower is made again.
	retryInterval = 100 * time.Millisecond
)

// Network carries a message to another node's journal, and returns its answer.
type Network func(ctx context.Context, node string, message []byte) ([]byte, error)

// message is a request from one journal to another. It holds one of raft's requests, or one of the journal's own. The
// field names of message and reply are sent between nodes, and must not change.
type message struct {
	Group string
	// Applied is the last index that the leader has applied. A leader sends it along with Append.
	Applied *uint64

	Append     *raft.AppendEntriesRequest
	Vote       *raft.RequestVoteRequest
	PreVote    *raft.RequestPreVoteRequest
	TimeoutNow *raft.TimeoutNowRequest
	Install    *raft.InstallSnapshotRequest
	Snapshot   []byte

	// AskTerm asks only for the receiver's current term, which every reply carries.
	AskTerm bool
	// Keep asks the receiver to retain its old log entries for retentionPeriod.
	Keep bool
	// Spare asks for a copy of the entry with this index, to replace the sender's damaged one.
	Spare uint64
}

// reply holds the answer to a message's request.
type reply struct {
	Term       uint64
	Spare      *repairReply
	Append     raft.AppendEntriesResponse
	Vote       raft.RequestVoteResponse
	PreVote    raft.RequestPreVoteResponse
	TimeoutNow raft.TimeoutNowResponse
	Install    raft.InstallSnapshotResponse
}

var msgpack codec.MsgpackHandle

func encode[T message | reply](value T) (data []byte, err error) {
	err = codec.NewEncoderBytes(&data, &msgpack).Encode(&value)
	return data, err
}

func decode[T message | reply](data []byte) (value T, err error) {
	err = codec.NewDecoderBytes(data, &msgpack).Decode(&value)
	return value, err
}

// exchange sends a request to a node and returns its reply.
func (n Network) exchange(ctx context.Context, node string, request message) (reply, error) {
	data, err := encode(request)
	if err == nil {
		data, err = n(ctx, node, data)
	}
	if err != nil {
		return reply{}, err
	}
	return decode[reply](data)
}

// RetainLog asks a node to retain the old entries of its log for a while, so that the caller can catch up from them
// after a pull. The caller need not have a running journal.
func (n Network) RetainLog(ctx context.Context, node, group string) error {
	_, err := n.exchange(ctx, node, message{Group: group, Keep: true})
	return err
}

// transport implements raft.Transport on top of a Network. Like the cluster's other calls, raft's requests go to a node
// by its id, at whatever address gossip has found for it. So the addresses that raft sees are node ids.
type transport struct {
	journal  *Journal
	requests chan raft.RPC
	// heartbeat is raft's handler for heartbeats. raft sets it before the first message can arrive.
	heartbeat func(raft.RPC)
}

func (t *transport) call(node string, request message, timeout time.Duration) (reply, error) {
	j := t.journal
	if err := j.halted(); err != nil {
		return reply{}, err
	}
	ctx, cancel := context.WithTimeout(j.running, timeout)
	defer cancel()
	request.Group = j.log.State().Group
	return j.config.Network.exchange(ctx, node, request)
}

func isHeartbeat(request *raft.AppendEntriesRequest) bool {
	return request.PrevLogEntry == 0 && len(request.Entries) == 0 && request.LeaderCommitIndex == 0
}

func (t *transport) AppendEntries(
	id raft.ServerID, _ raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse,
) error {
	j := t.journal
	limitRequestSize(request)
	for {
		sent := message{Append: request}
		timeout := appendTimeout
		if isHeartbeat(request) {
			timeout = 2 * raftTimeout
		}
		if j.leadTerm.Load() == request.Term {
			sent.Applied = new(j.config.Machine.Applied())
		}
		answer, err := t.call(string(id), sent, timeout)
		*response = answer.Append
		// Failed calls are retried here. raft's own backoff grows to ten seconds, and would leave a replica that has
		// come back lagging for that long.
		if err == nil || isHeartbeat(request) || !t.awaitRetry(id, request.Term) {
			return err
		}
	}
}

// limitRequestSize drops the entries that do not fit in one message. It changes the request in place, and raft counts
// only the remaining entries as sent.
func limitRequestSize(request *raft.AppendEntriesRequest) {
	bytes := 0
	for i, stored := range request.Entries {
		if bytes >= fullMessageBytes {
			request.Entries = request.Entries[:i]
			break
		}
		bytes += len(stored.Data)
	}
	// The follower's entries after the ones sent here may differ from the leader's, so it must not commit them.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, request.PrevLogEntry+uint64(len(request.Entries)))
}

// awaitRetry waits for retryInterval, and reports whether a request is still worth sending: this node must still lead
// in the given term, and the receiver must still be a member.
func (t *transport) awaitRetry(id raft.ServerID, term uint64) bool {
	j := t.journal
	select {
	case <-j.running.Done():
		return false
	case <-time.After(retryInterval):
	}
	return j.started.Load() && j.raft.State() == raft.Leader && j.raft.CurrentTerm() == term &&
		slices.Contains(j.Members().All(), string(id))
}

func (t *transport) RequestVote(
	id raft.ServerID, _ raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse,
) error {
	answer, err := t.call(string(id), message{Vote: request}, 2*raftTimeout)
	*response = answer.Vote
	return err
}

func (t *transport) RequestPreVote(
	id raft.ServerID, _ raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse,
) error {
	answer, err := t.call(string(id), message{PreVote: request}, 2*raftTimeout)
	*response = answer.PreVote
	return err
}

func (t *transport) TimeoutNow(
	id raft.ServerID, _ raft.ServerAddress, request *raft.TimeoutNowRequest, response *raft.TimeoutNowResponse,
) error {
	answer, err := t.call(string(id), message{TimeoutNow: request}, 2*raftTimeout)
	*response = answer.TimeoutNow
	return err
}

func (t *transport) InstallSnapshot(
	id raft.ServerID, _ raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, content io.Reader,
) error {
	snapshot, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	for {
		answer, err := t.call(string(id), message{Install: request, Snapshot: snapshot}, appendTimeout)
		*response = answer.Install
		if err == nil || !t.awaitRetry(id, request.Term) {
			return err
		}
		if request.LastLogIndex < t.journal.log.State().oldest().Index {
			return errors.New("the snapshot has been cut")
		}
	}
}

func (*transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	// Pipelining is not needed, because concurrent proposals are combined into one entry.
	return nil, raft.ErrPipelineReplicationNotSupported
}

func (t *transport) Consumer() <-chan raft.RPC                  { return t.requests }
func (t *transport) SetHeartbeatHandler(handler func(raft.RPC)) { t.heartbeat = handler }
func (t *transport) LocalAddr() raft.ServerAddress              { return raft.ServerAddress(t.journal.config.Node) }
func (*transport) DecodePeer(peer []byte) raft.ServerAddress    { return raft.ServerAddress(peer) }

func (*transport) EncodePeer(_ raft.ServerID, peer raft.ServerAddress) []byte { return []byte(peer) }
