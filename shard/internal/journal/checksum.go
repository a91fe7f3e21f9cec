package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/hashicorp/raft"
)

// ErrDamaged means that a part of the log fails its check.
var ErrDamaged = errors.New("it is damaged, or from a newer shortring")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checkedStore keeps a checksum with each entry, which bbolt does not. One flipped
// bit in a term or a kind would else have a write skipped, or raft panic.
type checkedStore struct{ Store }

func checksumOf(stored *raft.Log) []byte {
	head := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{byte(stored.Type)}, stored.Index), stored.Term)
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, stored.Data))
}

func (s checkedStore) StoreLog(stored *raft.Log) error {
	return s.StoreLogs([]*raft.Log{stored})
}

func (s checkedStore) StoreLogs(entries []*raft.Log) error {
	summed := make([]*raft.Log, len(entries))
	for i, stored := range entries {
		summed[i] = new(*stored)
		summed[i].Extensions = checksumOf(stored)
	}
	return s.Store.StoreLogs(summed)
}

func (s checkedStore) GetLog(index uint64, into *raft.Log) error {
	err := s.Store.GetLog(index, into)
	switch {
	case errors.Is(err, raft.ErrLogNotFound):
		return err
	case err != nil || into.Index != index || !bytes.Equal(into.Extensions, checksumOf(into)):
		return fmt.Errorf("log entry %d: %w", index, ErrDamaged)
	}
	return nil
}

// withChecksum appends a checksum to the log's state, and withoutChecksum checks it.
func withChecksum(content []byte) []byte {
	return binary.BigEndian.AppendUint32(content, crc32.Checksum(content, castagnoli))
}

func withoutChecksum(summed []byte) ([]byte, error) {
	end := len(summed) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(summed[end:]) != crc32.Checksum(summed[:end], castagnoli) {
		return nil, ErrDamaged
	}
	return summed[:end], nil
}
