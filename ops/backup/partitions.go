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
	// bytesPerPartition is how many bytes of the older backup's file go to one partition, and so are compared in memory
	// at once. That is about half a million links.
	bytesPerPartition = 16 << 20

	// maxPartitions keeps the number of files below the usual limit on open files. A backup of more than 8 GiB gets
	// larger partitions instead of more.
	maxPartitions = 512
)

// item is what a comparison keeps of one record, one link's total of clicks, or one audit event in a backup.
type item struct {
	kind byte
	key  string
	itemValue
}

// itemValue is the fixed-size data of an item. Its fields are exported for encoding/binary.
type itemValue struct {
	// Newer is true for an item of the newer backup, and false for an item of the older backup.
	Newer bool
	// Erased is true for the record of a link that has been erased.
	Erased bool
	// Count is a record's revision, or a link's number of visits. Hash is the hash of a record's bytes.
	Count, Hash uint64
}

// itemHeader is what a partition's file stores of an item before the item's key.
type itemHeader struct {
	Kind     byte
	KeyBytes uint32
	Value    itemValue
}

// partitionFiles spreads items over temporary files by the hash of their key. All items with the same key go to the
// same file, so each file can be compared by itself.
type partitionFiles struct {
	files   []*os.File
	writers []*bufio.Writer
}

// partitionsFor returns how many partitions to use for a backup of the given size.
func partitionsFor(backupBytes int64) int {
	return int(min(1+backupBytes/bytesPerPartition, maxPartitions))
}

// newPartitionFiles creates a temporary file in dir for each partition. It unlinks each file at once and keeps it open,
// so that a later crash leaves no file behind.
func newPartitionFiles(dir string, partitions int) (*partitionFiles, error) {
	f := &partitionFiles{}
	for range partitions {
		file, err := os.CreateTemp(dir, ".compare.*")
		if err == nil {
			f.files = append(f.files, file)
			f.writers = append(f.writers, bufio.NewWriter(file))
			err = os.Remove(file.Name())
		}
		if err != nil {
			f.close()
			return nil, err
		}
	}
	return f, nil
}

func (f *partitionFiles) add(one item) error {
	to := f.writers[xxhash.Sum64String(one.key)%uint64(len(f.writers))]
	head := itemHeader{Kind: one.kind, KeyBytes: uint32(len(one.key)), Value: one.itemValue}
	if err := binary.Write(to, binary.BigEndian, head); err != nil {
		return err
	}
	_, err := to.WriteString(one.key)
	return err
}

// each calls visit for every item of one partition, in the order in which the items were added.
func (f *partitionFiles) each(partition int, visit func(item)) error {
	if err := f.writers[partition].Flush(); err != nil {
		return err
	}
	from := bufio.NewReader(fromStart(f.files[partition]))
	for {
		var head itemHeader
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
		visit(item{kind: head.Kind, key: string(key), itemValue: head.Value})
	}
}

func (f *partitionFiles) close() {
	for _, file := range f.files {
		_ = file.Close() // An error does not matter, because the file's content is no longer needed.
	}
}
