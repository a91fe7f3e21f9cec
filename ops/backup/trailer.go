package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
)

// A seal ends a backup: the SHA-256 of all bytes before it, in a frame that zstd
// skips. zstd's own checksum has 32 bits, and leaves out its frame's header.
const (
	sealStart = "\x50\x2a\x4d\x18\x20\x00\x00\x00"
	sealBytes = len(sealStart) + sha256.Size

	readBytes = 64 << 10
)

var errSeal = errors.New("its checksum is missing or wrong")

type sealer struct {
	to  io.Writer
	sum hash.Hash
}

func newSealer(to io.Writer) *sealer {
	return &sealer{to: to, sum: sha256.New()}
}

func (s *sealer) Write(data []byte) (int, error) {
	s.sum.Write(data)
	return s.to.Write(data)
}

func (s *sealer) seal() error {
	_, err := s.to.Write(s.sum.Sum([]byte(sealStart)))
	return err
}

// unsealer reads all but a stream's last bytes, and holds those against the rest.
type unsealer struct {
	from *bufio.Reader
	sum  hash.Hash
	// intact says that the stream has ended, with the right seal.
	intact bool
	// failure is why the stream could not be read, which is no fault of the backup's.
	failure error
}

func newUnsealer(from io.Reader) *unsealer {
	return &unsealer{from: bufio.NewReaderSize(from, readBytes), sum: sha256.New()}
}

func (u *unsealer) Read(into []byte) (int, error) {
	last, err := u.from.Peek(sealBytes + 1)
	if errors.Is(err, io.EOF) {
		u.intact = bytes.Equal(last, u.sum.Sum([]byte(sealStart)))
		return 0, io.EOF
	}
	if err != nil {
		u.failure = err
		return 0, err
	}
	n, err := u.from.Read(into[:min(len(into), u.from.Buffered()-sealBytes)])
	u.sum.Write(into[:n])
	return n, err
}
