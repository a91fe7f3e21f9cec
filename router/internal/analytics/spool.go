package analytics

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/cluster"
	"shortring/internal/wire"
)

// spoolVersion is the file's first byte. Batches follow, and then a CRC-32 of all before it.
const spoolVersion = 1

// spool keeps unsent batches from a stop to the next start. They keep their numbers,
// so one that a shard had counted already is not counted again.
type spool struct {
	path string
	// waiting counts the batches that were loaded and are not answered yet.
	waiting atomic.Int64
}

func (s *spool) load(now time.Time) ([]clicks.Batch, error) {
	data, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	end := len(data) - crc32.Size
	if end < 1 || data[0] != spoolVersion || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil, clicks.ErrDamaged
	}
	batches, err := wire.DecodeBatches(data[1:end])
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(batches, func(batch clicks.Batch) bool { return now.Sub(batch.Made.Start()) > clicks.SendersKept }) {
		return nil, errors.New("they are too old for a shard to know whether it has counted them")
	}
	s.waiting.Store(int64(len(batches)))
	return batches, nil
}

func (s *spool) answered() {
	if s.waiting.Add(-1) == 0 {
		_ = os.Remove(s.path) // if it stays, its batches are known for repeats
	}
}

func (s *spool) save(batches []clicks.Batch) error {
	switch {
	case len(batches) == 0:
		_ = os.Remove(s.path) // there is seldom one
		return nil
	case s.path == "":
		return errors.New("this router has no data folder")
	}
	data := append([]byte{spoolVersion}, wire.EncodeBatches(batches)...)
	return cluster.WriteFile(s.path, binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))
}
