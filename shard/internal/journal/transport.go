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
	// appendTimeout lets a slow disk take a full message.
	appendTimeout = 10 * time.Second

	// fullMessageBytes is the size past which a message takes no more entries.
	fullMessageBytes = 8 << 20

	redialInterval = 100 * time.Millisecond
)

// Network carries a message to another node's journal, and returns its answer.
type Network func(ctx context.Context, node string, message []byte) ([]byte, error)

// message holds one of raft's requests, or one of ours.
type message struct {
	Group string
	// Applied is set by a leader.
	Applied *uint64

	Append     *raft.AppendEntriesRequest
	Vote       *raft.RequestVoteRequest
	PreVote    *raft.RequestPreVoteRequest
	TimeoutNow *raft.TimeoutNowRequest
	Install    *raft.InstallSnapshotRequest
	Snapshot   []byte

	AskTerm bool
	// Keep asks for the log not to be cut for a while.
	Keep bool
	// Spare asks for the entry with this index, in place of a damaged one.
	Spare uint64
}

// reply holds the answer to a message's request.
type reply struct {
	Term       uint64
	Spare      *spare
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

// Keep asks a node not to cut its group's log for a while. It needs no running journal.
func (n Network) Keep(ctx context.Context, node, group string) error {
	_, err := n.exchange(ctx, node, message{Group: group, Keep: true})
	return err
}

// transport carries raft's requests as the cluster's other calls are carried: to
// a node by its id, wherever gossip has found it. So to raft, an address is an id.
type transport struct {
	journal  *Journal
	requests chan raft.RPC
	// heartbeat is set before the first message can arrive.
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

func (t *transport) AppendEntries(id raft.ServerID, _ raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	j := t.journal
	trim(request)
	for {
		sent, timeout := message{Append: request}, appendTimeout
		if isHeartbeat(request) {
			timeout = 2 * raftTimeout
		}
		if j.leadTerm.Load() == request.Term {
			sent.Applied = new(j.config.Machine.Applied())
		}
		answer, err := t.call(string(id), sent, timeout)
		// After failures raft would rest for up to ten seconds, and leave a replica that is back behind for as long.
		if *response = answer.Append; err == nil || isHeartbeat(request) || !t.awaitRedial(id, request.Term) {
			return err
		}
	}
}

// trim bounds a request in bytes. raft counts what is left in it as sent.
func trim(request *raft.AppendEntriesRequest) {
	bytes := 0
	for i, stored := range request.Entries {
		if bytes >= fullMessageBytes {
			request.Entries = request.Entries[:i]
			break
		}
		bytes += len(stored.Data)
	}
	// What a follower has beyond these entries may differ from ours, so it must not commit that.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, request.PrevLogEntry+uint64(len(request.Entries)))
}

// awaitRedial reports whether a request to a member is still worth sending, after a short wait.
func (t *transport) awaitRedial(id raft.ServerID, term uint64) bool {
	j := t.journal
	select {
	case <-j.running.Done():
		return false
	case <-time.After(redialInterval):
	}
	return j.started.Load() && j.raft.State() == raft.Leader && j.raft.CurrentTerm() == term && slices.Contains(j.Members().All(), string(id))
}

func (t *transport) RequestVote(id raft.ServerID, _ raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	answer, err := t.call(string(id), message{Vote: request}, 2*raftTimeout)
	*response = answer.Vote
	return err
}

func (t *transport) RequestPreVote(id raft.ServerID, _ raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	answer, err := t.call(string(id), message{PreVote: request}, 2*raftTimeout)
	*response = answer.PreVote
	return err
}

func (t *transport) TimeoutNow(id raft.ServerID, _ raft.ServerAddress, request *raft.TimeoutNowRequest, response *raft.TimeoutNowResponse) error {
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
		if *response = answer.Install; err == nil || !t.awaitRedial(id, request.Term) {
			return err
		}
		if request.LastLogIndex < t.journal.log.State().floor().Index {
			return errors.New("the snapshot has been cut")
		}
	}
}

func (*transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported // proposals gather into one entry instead
}

func (t *transport) Consumer() <-chan raft.RPC                  { return t.requests }
func (t *transport) SetHeartbeatHandler(handler func(raft.RPC)) { t.heartbeat = handler }
func (t *transport) LocalAddr() raft.ServerAddress              { return raft.ServerAddress(t.journal.config.Node) }
func (*transport) DecodePeer(peer []byte) raft.ServerAddress    { return raft.ServerAddress(peer) }

func (*transport) EncodePeer(_ raft.ServerID, peer raft.ServerAddress) []byte { return []byte(peer) }
