package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/hashicorp/raft"
)

// ErrDamaged means that a log entry or the log's state is missing, fails its checksum or cannot be decoded.
var ErrDamaged = errors.New("it is damaged, or from a newer shortring")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksumStore stores a checksum with each entry and verifies it on each read, because bbolt has no checksums for its
// data. Without one, a flipped bit in an entry's term or type could skip a write or make raft panic.
type checksumStore struct{ Store }

func checksumOf(stored *raft.Log) []byte {
	head := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{byte(stored.Type)}, stored.Index), stored.Term)
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, stored.Data))
}

func (s checksumStore) StoreLog(stored *raft.Log) error {
	return s.StoreLogs([]*raft.Log{stored})
}

func (s checksumStore) StoreLogs(entries []*raft.Log) error {
	summed := make([]*raft.Log, len(entries))
	for i, stored := range entries {
		summed[i] = new(*stored)
		summed[i].Extensions = checksumOf(stored)
	}
	return s.Store.StoreLogs(summed)
}

func (s checksumStore) GetLog(index uint64, into *raft.Log) error {
	err := s.Store.GetLog(index, into)
	switch {
	case errors.Is(err, raft.ErrLogNotFound):
		return err
	case err != nil || into.Index != index || !bytes.Equal(into.Extensions, checksumOf(into)):
		return fmt.Errorf("log entry %d: %w", index, ErrDamaged)
	}
	return nil
}

// withChecksum appends a checksum to the encoded State.
func withChecksum(content []byte) []byte {
	return binary.BigEndian.AppendUint32(content, crc32.Checksum(content, castagnoli))
}

// withoutChecksum verifies and removes the checksum that withChecksum added.
func withoutChecksum(summed []byte) ([]byte, error) {
	end := len(summed) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(summed[end:]) != crc32.Checksum(summed[:end], castagnoli) {
		return nil, ErrDamaged
	}
	return summed[:end], nil
}
