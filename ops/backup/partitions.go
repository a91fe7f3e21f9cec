package backup

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"

	"github.com/cespare/xxhash/v2"
)

const (
	// bytesPerPart is how much of a backup is compared in memory at once: about half a million links.
	bytesPerPart = 16 << 20

	// maxParts stays below the usual limit on open files. The parts of a backup over 8 GiB are larger.
	maxParts = 512
)

// fact is one thing that a backup has.
type fact struct {
	kind byte
	key  string
	factValue
}

type factValue struct {
	// Newer says which of the two backups has the fact.
	Newer  bool
	Erased bool
	// Count is a record's revision, or a link's visits. Hash is of a record's bytes.
	Count, Hash uint64
}

// factHead is the part of a stored fact that comes before its key.
type factHead struct {
	Kind     byte
	KeyBytes uint32
	Value    factValue
}

// factFiles spreads facts over files by their key, so that each file can be compared by itself.
type factFiles struct {
	files   []*os.File
	writers []*bufio.Writer
}

func partsFor(backupBytes int64) int {
	return int(min(1+backupBytes/bytesPerPart, maxParts))
}

// newFactFiles removes each file's name at once, so that not even a crash leaves one behind.
func newFactFiles(dir string, parts int) (*factFiles, error) {
	f := &factFiles{}
	for range parts {
		file, err := os.CreateTemp(dir, ".compare.*")
		if err == nil {
			f.files, f.writers = append(f.files, file), append(f.writers, bufio.NewWriter(file))
			err = os.Remove(file.Name())
		}
		if err != nil {
			f.close()
			return nil, err
		}
	}
	return f, nil
}

func (f *factFiles) add(one fact) error {
	to := f.writers[xxhash.Sum64String(one.key)%uint64(len(f.writers))]
	if err := binary.Write(to, binary.BigEndian, factHead{Kind: one.kind, KeyBytes: uint32(len(one.key)), Value: one.factValue}); err != nil {
		return err
	}
	_, err := to.WriteString(one.key)
	return err
}

// each visits the facts of one part, in the order in which they were added.
func (f *factFiles) each(part int, visit func(fact)) error {
	if err := f.writers[part].Flush(); err != nil {
		return err
	}
	from := bufio.NewReader(fromStart(f.files[part]))
	for {
		var head factHead
		err := binary.Read(from, binary.BigEndian, &head)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		key := make([]byte, head.KeyBytes)
		if _, err := io.ReadFull(from, key); err != nil {
			return err
		}
		visit(fact{kind: head.Kind, key: string(key), factValue: head.Value})
	}
}

func (f *factFiles) close() {
	for _, file := range f.files {
		_ = file.Close() // Nothing in it is needed any more.
	}
}
