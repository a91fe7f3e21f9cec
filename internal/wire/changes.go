package wire

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
)

// Role is what a replica is good for just now. A greater one is good for all that a lesser one is.
type Role int

// The roles of a replica.
const (
	// Idle holds nothing that it may serve: it is not added, still pulling, or replaced.
	Idle Role = iota
	// Lagging serves the links that it has, but may lack recent writes.
	Lagging
	// Current has had every write until a moment ago.
	Current
	// Leader takes writes.
	Leader
)

// ReplicaState is a replica's place in its group.
type ReplicaState struct {
	Role Role `json:"role"`
	// Term is a leader's. Of two that think they lead, the one with the higher does.
	Term uint64 `json:"term,omitempty"`
	// Applied is the last entry of the group's log that the replica holds.
	Applied uint64 `json:"applied"`
	// Full says that the replica has left its group for want of disk.
	Full bool `json:"full,omitempty"`
}

// Rank sorts the replica that is better to ask first.
func (s ReplicaState) Rank(other ReplicaState) int {
	return cmp.Or(cmp.Compare(other.Role, s.Role), cmp.Compare(other.Term, s.Term), cmp.Compare(other.Applied, s.Applied))
}

// Change says that a key has reached a revision.
type Change struct {
	Key      string
	Revision uint64
}

// News is one message of a change stream. With no changes it is a beat.
type News struct {
	ReplicaState
	Changes []Change
}

func encodeNews(news News) []byte {
	var changes []byte
	for _, change := range news.Changes {
		changes = AppendField(AppendField(changes, change.Key), binary.AppendUvarint(nil, change.Revision))
	}
	state, _ := json.Marshal(news.ReplicaState) // only numbers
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
