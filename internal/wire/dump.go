package wire

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"

	"shortring/internal/format"
	"shortring/internal/table"
	"shortring/ring"
)

// A dump is the stream in which a shard's data is copied, for backups, new replicas and handovers alike. It is a
// sequence of frames: a header, the click tallies and the rows of tables, the records, and a last frame with a count
// and a checksum. The tallies are exactly as of the header's log index. Each row and each record is at least as new as
// that index, and may be newer.
const (
	headerFrame  = 'H'
	rowsFrame    = 'T'
	recordsFrame = 'R'
	endMarkFrame = 'E'
	abortFrame   = 'X'

	// dumpFrameBytes is the size at which a frame of rows or records is sent.
	dumpFrameBytes = 64 << 10

	// DumpSilence is how long a dump may stall before its reader gives up.
	DumpSilence = 30 * time.Second
)

var (
	// ErrDumpAborted means that a dump's writer gave up, and wrote a frame that says so. The stream can be read on from
	// there.
	ErrDumpAborted = errors.New("the dump was given up")

	// ErrDumpDamaged means that a stream is not a complete and intact dump.
	ErrDumpDamaged = errors.New("the dump is cut short or damaged")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// DumpRequest says what to dump. The zero value asks for all that the shard holds.
type DumpRequest struct {
	// Parked, if set, limits the dump to one prefix whose keys are still stored ("parked") on the root. Group is the
	// raft group to which that prefix is being handed over.
	Parked byte   `json:"parked,omitempty"`
	Group  string `json:"group,omitempty"`
	// AwaitCurrent lets the replica wait a few seconds until it knows that it has every acknowledged write.
	AwaitCurrent bool `json:"await_current,omitempty"`
}

// DumpHeader begins a dump.
type DumpHeader struct {
	// Format is the cluster's data format when the dump was made. A reader of the dump must support that format.
	Format format.Number `json:"version"`
	Prefix string        `json:"prefix"`
	Group  string        `json:"group"`
	// Index is the last log entry that the dump is certain to include. Totals holds the encoded counts as of exactly
	// that entry.
	Index  uint64 `json:"index"`
	Totals []byte `json:"totals,omitempty"`
	// TalliesPartial says that the replica has lost clicks and no admin has accepted the loss. TalliesLostAt is the
	// time before which clicks may be missing. Status has the same fields.
	TalliesPartial bool      `json:"tallies_partial,omitempty"`
	TalliesLostAt  time.Time `json:"tallies_lost_at,omitzero"`
	// RowsLostAt is the time before which rows of tables may be missing, or zero. It is nil in a dump that a release
	// of format 1 wrote, which kept the audit log with the tallies and so lost both together.
	RowsLostAt *time.Time `json:"rows_lost_at,omitempty"`
	// Current says whether the replica knew that it had every write that was acknowledged before the dump was asked
	// for. It is nil in the dump of an earlier release.
	Current *bool `json:"current,omitempty"`
	// Complete is a time before which every acknowledged write is in the dump, or zero if none is known.
	Complete time.Time `json:"complete,omitzero"`
	// TrustedTime is a time that the replica knew had already passed, as in Status. It is nil in the dump of an earlier
	// release.
	TrustedTime *time.Time `json:"trusted_time,omitempty"`
	// AuditFrom is the time before which audit entries have passed the retention. It is nil in the dump of an earlier
	// release.
	AuditFrom *time.Time `json:"audit_from,omitempty"`
	// Records is an estimate of the number of records in the dump.
	Records int64 `json:"records"`
}

// DumpEnd is the last frame of a complete dump.
type DumpEnd struct {
	Records int64 `json:"records"`
	// Ahead is the index of the latest log entry whose records may be in the dump.
	Ahead uint64 `json:"ahead"`
	// Checksum is the CRC-32C of the kinds and payloads of all earlier frames, and then of Ahead.
	Checksum uint32 `json:"checksum"`
}

func withFrame(checksum uint32, kind byte, payload []byte) uint32 {
	return crc32.Update(crc32.Update(checksum, castagnoli, []byte{kind}), castagnoli, payload)
}

func withAhead(checksum uint32, ahead uint64) uint32 {
	return crc32.Update(checksum, castagnoli, binary.BigEndian.AppendUint64(nil, ahead))
}

// DumpWriter writes one dump.
type DumpWriter struct {
	to io.Writer
	// pending holds the rows or records that have not been sent yet, and kind is the kind of frame that they need.
	pending []byte
	kind    byte
	end     DumpEnd
}

// NewDumpWriter returns a writer. The caller must call Begin first, and End or Abort last.
func NewDumpWriter(to io.Writer) *DumpWriter {
	return &DumpWriter{to: to}
}

func (w *DumpWriter) frame(kind byte, payload []byte) error {
	w.end.Checksum = withFrame(w.end.Checksum, kind, payload)
	_, err := w.to.Write(AppendField([]byte{kind}, payload))
	return err
}

// Begin writes the header.
func (w *DumpWriter) Begin(header DumpHeader) error {
	header.Format = header.Format.OrFirst()
	payload, err := json.Marshal(header)
	if err != nil {
		return err
	}
	return w.frame(headerFrame, payload)
}

// Add writes a record. Empty data stands for a key that is taken, but whose record is damaged.
func (w *DumpWriter) Add(key string, data []byte) error {
	w.end.Records++
	return w.row(recordsFrame, key, data)
}

// AddRow writes a row of the click tallies or of a table.
func (w *DumpWriter) AddRow(key string, data []byte) error {
	return w.row(rowsFrame, key, data)
}

func (w *DumpWriter) row(kind byte, key string, data []byte) error {
	if kind != w.kind {
		if err := w.flush(); err != nil {
			return err
		}
	}
	w.kind = kind
	w.pending = AppendField(AppendField(w.pending, key), data)
	if len(w.pending) < dumpFrameBytes {
		return nil
	}
	return w.flush()
}

func (w *DumpWriter) flush() error {
	payload := w.pending
	w.pending = w.pending[:0]
	if len(payload) == 0 {
		return nil
	}
	return w.frame(w.kind, payload)
}

// Beat writes an empty frame, so that the reader does not give up while the writer has no record to send.
func (w *DumpWriter) Beat() error {
	return w.frame(recordsFrame, nil)
}

// End writes the last frame. ahead is the latest log entry whose records may be in the dump.
func (w *DumpWriter) End(ahead uint64) error {
	if err := w.flush(); err != nil {
		return err
	}
	w.end.Ahead = ahead
	w.end.Checksum = withAhead(w.end.Checksum, ahead)
	payload, err := json.Marshal(w.end)
	if err != nil {
		return err
	}
	return w.frame(endMarkFrame, payload)
}

// Abort ends the dump with the reason why it cannot be completed.
func (w *DumpWriter) Abort(cause error) error {
	return w.frame(abortFrame, []byte(cause.Error()))
}

// DumpSink receives a dump while it is read. The checksum comes last, so what the sink gets may be damaged unless
// ReadDump returns nil.
type DumpSink struct {
	Begin func(DumpHeader) error
	// Add receives each record, and may keep the data.
	Add func(key string, data []byte) error
	// Row, if it is set, receives the rows of the click tallies and of the tables. RowPrefix returns a row's prefix.
	Row func(key string, data []byte) error
}

// RowPrefix returns the prefix that a row of a dump belongs to.
func RowPrefix(key string) byte {
	if table.ValidateKey(key) == nil {
		return table.Of(key).PrefixOf(key)
	}
	if len(key) < 2 {
		return 0
	}
	// The key of a tally's row has one byte for its kind, and then a link's key or a prefix.
	return ring.Prefix(key[1:])
}

// ReadDump reads one dump, and nothing that comes after it. It returns nil only if the dump is complete and intact.
func ReadDump(from *bufio.Reader, sink DumpSink) (DumpEnd, error) {
	var seen DumpEnd
	for begun := false; ; begun = true {
		kind, payload, err := readFrame(from)
		switch {
		case err != nil:
			err = fmt.Errorf("%w: %w", ErrDumpDamaged, err)
		case kind == abortFrame:
			err = fmt.Errorf("%w: %.500s", ErrDumpAborted, payload)
		case kind == headerFrame && !begun:
			err = sink.begin(payload)
		case kind == recordsFrame && begun:
			err = eachRow(payload, func(key string, data []byte) error {
				seen.Records++
				return sink.Add(key, data)
			})
		case kind == rowsFrame && begun:
			if sink.Row != nil {
				err = eachRow(payload, sink.Row)
			}
		case kind == endMarkFrame && begun:
			var end DumpEnd
			if json.Unmarshal(payload, &end) != nil || end.Records != seen.Records || end.Checksum != withAhead(seen.Checksum, end.Ahead) {
				return DumpEnd{}, fmt.Errorf("%w: its count or checksum is wrong", ErrDumpDamaged)
			}
			return end, nil
		default:
			err = fmt.Errorf("%w: it has a frame of kind %q out of place", ErrDumpDamaged, kind)
		}
		if err != nil {
			return DumpEnd{}, err
		}
		seen.Checksum = withFrame(seen.Checksum, kind, payload)
	}
}

func (s DumpSink) begin(payload []byte) error {
	var header DumpHeader
	if err := json.Unmarshal(payload, &header); err != nil {
		return fmt.Errorf("%w: %w", ErrDumpDamaged, err)
	}
	if err := header.Format.CheckReadable("the dump"); err != nil {
		return err
	}
	return s.Begin(header)
}

func eachRow(payload []byte, take func(key string, data []byte) error) error {
	rows, err := Fields(payload, 2)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrDumpDamaged, err)
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		err = take(string(rows[i][0]), rows[i][1])
	}
	return err
}

// Pull asks a shard for a dump of its data, and passes the dump to sink while the shard is still writing it.
func Pull(ctx context.Context, from Shard, request DumpRequest, sink DumpSink) (DumpEnd, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reader, writer := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		err := from.Dump(ctx, request, writer)
		sent <- err
		writer.CloseWithError(err)
	}()
	end, err := ReadDump(bufio.NewReader(GiveUpOnSilence(reader, cancel)), sink)
	cancel()
	reader.CloseWithError(err)
	if sendErr := <-sent; sendErr != nil && errors.Is(err, sendErr) {
		// The sender's error says more than the broken stream that it caused.
		err = sendErr
	}
	return end, err
}

// GiveUpOnSilence returns a reader that calls giveUp if one read takes as long as DumpSilence. Time spent between reads
// does not count.
func GiveUpOnSilence(from io.Reader, giveUp func()) io.Reader {
	return watchedReader{from, giveUp}
}

type watchedReader struct {
	from   io.Reader
	giveUp func()
}

func (r watchedReader) Read(into []byte) (int, error) {
	defer time.AfterFunc(DumpSilence, r.giveUp).Stop()
	return r.from.Read(into)
}
