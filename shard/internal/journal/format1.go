package journal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"

	"shortring/shard/internal/segments"
)

// Format 1 kept the log in one bbolt file, with a bucket for the entries and one for the values.
const (
	format1File   = "raft.db"
	entriesBucket = "logs"
	valuesBucket  = "conf"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// needsMigration reports whether the log in dir is still the file of format 1. That is so until the store has the log's
// state, which a migration copies last.
func needsMigration(files vfs.FS, dir string, store Store) bool {
	_, stateErr := store.Get([]byte(stateKey))
	info, err := files.Stat(files.PathJoin(dir, format1File))
	return stateErr != nil && !errors.Is(err, fs.ErrNotExist) && (err != nil || info.Size() > 0)
}

// migrate copies the log of format 1 in dir to the store, unless that has been done, and removes the old file. After a
// failure or a crash, it begins again.
func migrate(files vfs.FS, dir string, store Store) error {
	if needsMigration(files, dir, store) {
		err := store.DeleteRange(0, math.MaxUint64)
		if err == nil {
			err = (&copier{to: store}).copyFormat1(files, dir)
		}
		if err != nil {
			// A part of a copy is of no use, and the disk may be full.
			return errors.Join(err, store.DeleteRange(0, math.MaxUint64))
		}
	}
	err := files.Remove(files.PathJoin(dir, format1File))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Format 1 wrote this file while it purged the log, and a crash may have left it.
	return files.RemoveAll(files.PathJoin(dir, format1File+".new"))
}

// readFormat1 returns a copy in memory of the log of format 1 in dir. It has only the entries after the last
// checkpoint, which are all that a replica reads until it can write.
func readFormat1(files vfs.FS, dir string) (Store, error) {
	memory := vfs.NewMem()
	store, err := segments.Open(memory, "/log", segments.ReadWrite)
	if err != nil {
		return nil, err
	}
	err = errors.Join((&copier{to: store, skipCheckpointed: true}).copyFormat1(files, dir), store.Close())
	if err != nil {
		return nil, err
	}
	return segments.Open(memory, "/log", segments.ReadOnly)
}

func (c *copier) copyFormat1(files vfs.FS, dir string) error {
	err := c.addFormat1(files, dir)
	if err != nil {
		return err
	}
	return c.finish()
}

// addFormat1 adds all that can be read of the log of format 1 in dir. It returns an error if the file's pages or values
// are damaged. An entry that is damaged is added as such.
func (c *copier) addFormat1(files vfs.FS, dir string) error {
	var damage error
	var previous uint64
	err := readPages(files, files.PathJoin(dir, format1File), func(bucket string, key, value []byte) {
		if bucket == valuesBucket {
			damage = cmp.Or(damage, c.addFormat1Value(string(key), slices.Clone(value)))
			return
		}
		stored, intact := decodeFormat1Entry(value)
		if !intact {
			// The key may be damaged too, so it is believed only if the entry agrees or is the first.
			index := previous + 1
			if len(key) == 8 && (previous == 0 || binary.BigEndian.Uint64(key) == stored.Index) {
				index = binary.BigEndian.Uint64(key)
			}
			stored = &raft.Log{Index: index, Type: segments.Unreadable}
		}
		previous = stored.Index
		c.addEntry(stored)
	})
	return cmp.Or(err, damage)
}

func (c *copier) addFormat1Value(key string, value []byte) error {
	intact := slices.Contains(valueKeys, key)
	switch key {
	case termKey, voteTermKey:
		intact = len(value) == 8
	case stateKey:
		// The state is JSON, followed by its checksum.
		end := max(0, len(value)-crc32.Size)
		var state State
		intact = json.Unmarshal(value[:end], &state) == nil &&
			binary.BigEndian.Uint32(value[end:]) == crc32.Checksum(value[:end], castagnoli)
		value = value[:end]
		if intact && c.skipCheckpointed {
			c.skipUpTo = min(state.Index, state.newest().Index)
		}
	}
	if !intact {
		return fmt.Errorf("its value %.20q: %w", key, ErrDamaged)
	}
	c.addValue(key, value)
	return nil
}

// decodeFormat1Entry decodes an entry, and verifies the checksum that format 1 kept in its Extensions.
func decodeFormat1Entry(value []byte) (stored *raft.Log, intact bool) {
	stored = new(raft.Log)
	err := codec.NewDecoderBytes(value, &msgpack).Decode(stored)
	head := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{byte(stored.Type)}, stored.Index), stored.Term)
	checksum := crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, stored.Data)
	return stored, err == nil && bytes.Equal(stored.Extensions, binary.BigEndian.AppendUint32(nil, checksum))
}
