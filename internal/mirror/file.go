package mirror

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"

	"shortring/internal/cluster"
)

const (
	// fileHeaderBytes is the size of the file's header, which holds the file's own size. Without the header, a file
	// that was cut between two frames would look intact.
	fileHeaderBytes = 8

	// frameHeaderBytes is the size of the header before each encoded update in the file. The header holds the update's
	// length and CRC-32. A header and its update make a frame.
	frameHeaderBytes = 8

	// minRewriteBytes is how many bytes of updates must be appended before the file is rewritten to shrink it. It keeps
	// a small file from being rewritten at nearly every update.
	minRewriteBytes = 1 << 20
)

var errDamaged = errors.New("it is cut short or fails its checksum")

// file is the file in which a Copy is saved. It holds one full update, and then each update that followed. It is
// rewritten as one full update when the later updates are larger than the first, which keeps the average cost of a save
// constant.
type file struct {
	path string
	// firstBytes is the size of the first frame, or 0 if the file must be rewritten. laterBytes is that of the rest.
	firstBytes, laterBytes int
}

// load reads the file, and returns the snapshot that its updates add up to. It refuses the entire file if any frame is
// bad, since the frames before the bad frame might still hold a revoked token.
func (f *file) load() (*Snapshot, error) {
	content, err := os.ReadFile(f.path)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(content, fileHeader(len(content)-fileHeaderBytes)) {
		return nil, fmt.Errorf("read %s: %w", f.path, errDamaged)
	}
	content = content[fileHeaderBytes:]
	snapshot := emptySnapshot()
	firstBytes := 0
	for rest := content; len(rest) > 0; {
		update, frameBytes, err := decodeFrame(rest)
		if err == nil && !snapshot.accepts(update) {
			err = errDamaged
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", f.path, err)
		}
		snapshot = snapshot.with(update)
		rest = rest[frameBytes:]
		if firstBytes == 0 {
			firstBytes = frameBytes
		}
	}
	f.firstBytes = firstBytes
	f.laterBytes = len(content) - firstBytes
	return snapshot, nil
}

// save makes an update durable. If that fails it removes the file, which would otherwise be out of date.
func (f *file) save(update Update, result *Snapshot) error {
	var err error
	if update.Full || update.Erases || f.firstBytes == 0 || f.laterBytes > max(f.firstBytes, minRewriteBytes) {
		err = f.rewrite(result)
	} else {
		err = f.append(update)
	}
	if err == nil {
		return nil
	}
	f.firstBytes = 0
	if removeErr := os.Remove(f.path); !errors.Is(removeErr, fs.ErrNotExist) {
		err = errors.Join(err, removeErr)
	}
	return err
}

func (f *file) rewrite(snapshot *Snapshot) error {
	frame, err := encodeFrame(snapshot.AsUpdate())
	if err != nil {
		return err
	}
	f.firstBytes = len(frame)
	f.laterBytes = 0
	return cluster.WriteFile(f.path, append(fileHeader(len(frame)), frame...))
}

// append writes an update to the end of the file, and then the new size to the file's header. A crash between the two
// writes leaves a file that load refuses.
func (f *file) append(update Update) error {
	frame, err := encodeFrame(update)
	if err != nil {
		return err
	}
	opened, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, frameErr := opened.WriteAt(frame, int64(fileHeaderBytes+f.firstBytes+f.laterBytes))
	f.laterBytes += len(frame)
	_, headerErr := opened.WriteAt(fileHeader(f.firstBytes+f.laterBytes), 0)
	return errors.Join(frameErr, headerErr, opened.Sync(), opened.Close())
}

// fileHeader returns the header of a file whose frames have this size together.
func fileHeader(framesBytes int) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(fileHeaderBytes+framesBytes))
}

func encodeFrame(update Update) ([]byte, error) {
	encoded, err := update.Encode()
	if err != nil {
		return nil, err
	}
	frame := make([]byte, 0, frameHeaderBytes+len(encoded))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(encoded)))
	frame = binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(encoded))
	return append(frame, encoded...), nil
}

// decodeFrame reads the first frame of some content, and returns its size too.
func decodeFrame(content []byte) (update Update, frameBytes int, err error) {
	if len(content) < frameHeaderBytes {
		return Update{}, 0, errDamaged
	}
	frameBytes = frameHeaderBytes + int(binary.BigEndian.Uint32(content))
	if frameBytes > len(content) {
		return Update{}, 0, errDamaged
	}
	encoded := content[frameHeaderBytes:frameBytes]
	if crc32.ChecksumIEEE(encoded) != binary.BigEndian.Uint32(content[4:]) {
		return Update{}, 0, errDamaged
	}
	update, err = DecodeUpdate(encoded)
	return update, frameBytes, err
}
