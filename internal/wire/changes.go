package wire

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
)

// Role says what a replica can serve now. A replica with a greater role can serve all that one with a lesser role can.
type Role int

// The roles of a replica.
const (
	// An Idle replica can serve nothing: it has not been added to its group, is still copying its data from another
	// node, or has been replaced.
	Idle Role = iota
	// A Lagging replica serves the links that it has, but may lack recent writes.
	Lagging
	// A Current replica has every write that was acknowledged until a moment ago.
	Current
	// The Leader takes writes.
	Leader
)

// ReplicaState is a replica's place in its group.
type ReplicaState struct {
	Role Role `json:"role"`
	// Term is the raft term, and is set only by a leader. If two replicas say that they lead, the one with the higher
	// term is right.
	Term uint64 `json:"term,omitempty"`
	// Applied is the last entry of the group's log that the replica holds.
	Applied uint64 `json:"applied"`
	// Full says that the replica has left its group because its disk is full.
	Full bool `json:"full,omitempty"`
}

// Rank compares two replicas for sorting. It is negative if this one is the better one to ask.
func (s ReplicaState) Rank(other ReplicaState) int {
	return cmp.Or(cmp.Compare(other.Role, s.Role), cmp.Compare(other.Term, s.Term), cmp.Compare(other.Applied, s.Applied))
}

// Change says that a key has reached a revision.
type Change struct {
	Key      string
	Revision uint64
}

// News is one message of a change stream. A message with no changes is a beat, which shows that the stream is alive.
type News struct {
	ReplicaState
	Changes []Change
}

func encodeNews(news News) []byte {
	var changes []byte
	for _, change := range news.Changes {
		changes = AppendField(AppendField(changes, change.Key), binary.AppendUvarint(nil, change.Revision))
	}
	state, _ := json.Marshal(news.ReplicaState) // Numbers and a bool always encode.
	return AppendField(AppendField(nil, state), changes)
}

func decodeNews(message []byte) (news News, err error) {
	rows, err := Fields(message, 2)
	if err != nil || len(rows) != 1 {
		return News{}, errCutShort
	}
	if err := json.Unmarshal(rows[0][0], &news.ReplicaState); err != nil {
		return News{}, err
	}
	news.Changes, err = decodeRows(rows[0][1], 2, func(row [][]byte) (Change, error) {
		revision, _ := binary.Uvarint(row[1])
		return Change{Key: string(row[0]), Revision: revision}, nil
	})
	return news, err
}
