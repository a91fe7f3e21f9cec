package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
)

// A backup ends with a trailer that holds the SHA-256 of all the bytes before it. The trailer has the form of a zstd
// skippable frame, so zstd tools ignore it. zstd's own checksum is not enough, because it has only 32 bits and does not
// cover the header of its frame.
const (
	// trailerStart is the magic number of a skippable frame, followed by the length of the checksum.
	trailerStart = "\x50\x2a\x4d\x18\x20\x00\x00\x00"
	trailerBytes = len(trailerStart) + sha256.Size

	// readBufferBytes is the size of a checksumReader's buffer. It must be larger than trailerBytes.
	readBufferBytes = 64 << 10
)

var errChecksum = errors.New("its checksum is missing or wrong")

// checksumWriter passes bytes on to another writer and hashes them, so that it can append the trailer.
type checksumWriter struct {
	to  io.Writer
	sum hash.Hash
}

func newChecksumWriter(to io.Writer) *checksumWriter {
	return &checksumWriter{to: to, sum: sha256.New()}
}

func (w *checksumWriter) Write(data []byte) (int, error) {
	w.sum.Write(data)
	return w.to.Write(data)
}

func (w *checksumWriter) writeTrailer() error {
	_, err := w.to.Write(w.sum.Sum([]byte(trailerStart)))
	return err
}

// checksumReader returns the bytes of a stream except for the trailer. At the end of the stream it compares the trailer
// with the hash of the bytes that it has returned.
type checksumReader struct {
	from *bufio.Reader
	sum  hash.Hash
	// verified is true once the stream has ended with the correct trailer.
	verified bool
	// readErr is the error that the underlying stream returned, if any. It does not mean that the backup is damaged.
	readErr error
}

func newChecksumReader(from io.Reader) *checksumReader {
	return &checksumReader{from: bufio.NewReaderSize(from, readBufferBytes), sum: sha256.New()}
}

// Read always holds back the last trailerBytes bytes in its buffer, because they may turn out to be the trailer.
func (r *checksumReader) Read(into []byte) (int, error) {
	last, err := r.from.Peek(trailerBytes + 1)
	if errors.Is(err, io.EOF) {
		r.verified = bytes.Equal(last, r.sum.Sum([]byte(trailerStart)))
		return 0, io.EOF
	}
	if err != nil {
		r.readErr = err
		return 0, err
	}
	n, err := r.from.Read(into[:min(len(into), r.from.Buffered()-trailerBytes)])
	r.sum.Write(into[:n])
	return n, err
}
