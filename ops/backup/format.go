// Package backup writes the data of a running cluster to a single stream, and makes a data folder from such a stream.
//
// A backup is a zstd frame followed by a trailer with a checksum. The frame holds a JSON header line, any number of
// dumps, and a JSON footer line that lists the prefixes of the backup. A prefix may have several dumps, because a dump
// is taken again if it is aborted or a handover happens meanwhile. The last dump of a prefix that was finished is the
// one that the summary describes.
//
// A backup is intact if it is neither cut short nor damaged. That is known only once the trailer has been verified, so
// a caller must not rely on anything that it has read before then.
package backup

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"shortring/internal/cluster"
	"shortring/internal/wire"
)

const (
	formatName    = "shortring backup"
	formatVersion = 1

	// maxLineBytes limits the header line and the footer line. It is enough for the addresses of ten thousand nodes.
	maxLineBytes = 1 << 20

	// windowBytes is the size of zstd's window, which bounds the memory that compression and decompression use.
	windowBytes = 4 << 20

	// maxNamedKeys limits how many damaged keys the summary of a prefix lists by name. The rest are only counted.
	maxNamedKeys = 100
)

var (
	errNotABackup = errors.New("it is not a shortring backup, or its start is damaged")
	errDamaged    = errors.New("the backup is cut short or damaged")
)

// header is the first line of a backup.
type header struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Cluster string    `json:"cluster"`
	Began   time.Time `json:"began"`
	Nodes   []node    `json:"nodes"`
	Without []string  `json:"without,omitempty"`
}

// node is a member of the cluster at the time of the backup. A restored node looks for its peers at these addresses.
type node struct {
	ID      string         `json:"id"`
	Address netip.AddrPort `json:"address"`
	Prefix  string         `json:"prefix,omitempty"`
}

// footer is the last line of a backup.
type footer struct {
	Prefixes []string `json:"prefixes"`
}

// Summary describes an intact backup.
type Summary struct {
	ID       string    `json:"id"`
	Cluster  string    `json:"cluster"`
	Began    time.Time `json:"began"`
	Prefixes []Prefix  `json:"prefixes"`
	// Without lists the prefixes that were deliberately left out.
	Without []string `json:"without,omitempty"`
}

// Prefix describes one prefix of a backup.
type Prefix struct {
	Prefix  string `json:"prefix"`
	Records int64  `json:"records"`
	// Complete is the time up to which the dump has every acknowledged write. Later links may be missing. It is zero if
	// the replica that sent the dump could not say how far behind it was.
	Complete time.Time `json:"complete,omitzero"`
	// Damaged counts the keys that have no intact record. DamagedKeys lists the first maxNamedKeys of those keys.
	Damaged     int64    `json:"damaged"`
	DamagedKeys []string `json:"damaged_keys,omitempty"`
	// Behind is true if the replica that sent the dump may have lacked writes that were acknowledged before the backup
	// began.
	Behind bool `json:"behind,omitempty"`
	// ClicksLost is true if that replica had lost clicks and no admin had accepted the loss. ClicksLostAt is the time
	// before which clicks may be missing, whether or not the loss was accepted.
	ClicksLost   bool      `json:"clicks_lost,omitempty"`
	ClicksLostAt time.Time `json:"clicks_lost_at,omitzero"`
	// RowsLostAt is the time before which the audit log and the other tables may lack rows, because a repair lost some.
	// It is zero if no rows were lost.
	RowsLostAt time.Time `json:"rows_lost_at,omitzero"`

	// dump is the position of this prefix's dump among all dumps of the backup, counted from 1. It is set only when a
	// backup is read, not when one is taken.
	dump int
	// auditFrom is the time before which audit events were past their retention, or nil if the dump does not say.
	auditFrom *time.Time
}

// describingSink returns a sink that fills in p from a dump, and passes the dump on to next. began is the time at which
// the backup began.
func (p *Prefix) describingSink(began time.Time, next wire.DumpSink) wire.DumpSink {
	return wire.DumpSink{
		Begin: func(dumpHeader wire.DumpHeader) error {
			if _, err := cluster.ParsePrefix(dumpHeader.Prefix); err != nil {
				return fmt.Errorf("%w: its prefix %w", wire.ErrDumpDamaged, err)
			}
			p.Prefix = dumpHeader.Prefix
			p.Complete = dumpHeader.Complete
			p.Behind = isBehind(dumpHeader, began)
			p.auditFrom = dumpHeader.AuditFrom
			p.ClicksLost = dumpHeader.TalliesPartial
			p.ClicksLostAt = dumpHeader.TalliesLostAt
			// A dump of format 1 has no RowsLostAt. Such a replica lost its audit log whenever it lost its clicks.
			p.RowsLostAt = *cmp.Or(dumpHeader.RowsLostAt, &dumpHeader.TalliesLostAt)
			return next.Begin(dumpHeader)
		},
		Add: func(key string, data []byte) error {
			p.Records++
			if len(data) == 0 {
				p.Damaged++
				if p.Damaged <= maxNamedKeys {
					p.DamagedKeys = append(p.DamagedKeys, key)
				}
			}
			return next.Add(key, data)
		},
		Row: next.Row,
	}
}

// writer writes a backup. newWriter writes the header, the caller then writes dumps, and finish ends the backup.
type writer struct {
	checksum   *checksumWriter
	compressed *zstd.Encoder
	// writeErr is the error of the first write that failed. Every later write returns it too, because a retry cannot
	// repair the stream.
	writeErr error
}

func newWriter(to io.Writer, head header) (*writer, error) {
	w := &writer{checksum: newChecksumWriter(to)}
	var err error
	w.compressed, err = zstd.NewWriter(w.checksum,
		zstd.WithEncoderCRC(true), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(windowBytes))
	if err != nil {
		return nil, err
	}
	head.Format = formatName
	head.Version = formatVersion
	return w, json.NewEncoder(w).Encode(head)
}

func (w *writer) Write(data []byte) (n int, err error) {
	if w.writeErr == nil {
		n, w.writeErr = w.compressed.Write(data)
	}
	return n, w.writeErr
}

// finish writes the footer, which lists the given prefixes, and then the trailer.
func (w *writer) finish(prefixes []string) error {
	if err := json.NewEncoder(w).Encode(footer{Prefixes: prefixes}); err != nil {
		return err
	}
	if err := w.compressed.Close(); err != nil {
		return err
	}
	return w.checksum.writeTrailer()
}

// reader reads a backup once, from its start to its end.
type reader struct {
	header
	checksum   *checksumReader
	compressed *zstd.Decoder
	content    *bufio.Reader
}

// newReader reads and validates the header of a backup. The reader starts no goroutine, so it need not be closed.
func newReader(from io.Reader) (*reader, error) {
	r := &reader{checksum: newChecksumReader(from)}
	var err error
	r.compressed, err = zstd.NewReader(r.checksum,
		zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(windowBytes), zstd.WithDecoderMaxMemory(windowBytes))
	if err != nil {
		return nil, err
	}
	r.content = bufio.NewReaderSize(r.compressed, maxLineBytes)
	line, err := r.content.ReadSlice('\n')
	switch {
	case err != nil && !errors.Is(err, zstd.ErrMagicMismatch) && !errors.Is(err, bufio.ErrBufferFull):
		return nil, r.classifyError(err)
	case json.Unmarshal(line, &r.header) != nil || r.Format != formatName:
		return nil, errNotABackup
	case r.Version != formatVersion:
		return nil, fmt.Errorf("the backup has version %d, and this shortring reads version %d; upgrade shortring",
			r.Version, formatVersion)
	case r.ID == "" || r.Cluster == "":
		return nil, errNotABackup
	}
	return r, nil
}

// classifyError returns the error of the underlying stream if reading from it failed. Otherwise the backup itself is at
// fault, and the result wraps errDamaged and cause.
func (r *reader) classifyError(cause error) error {
	if r.checksum.readErr != nil {
		return r.checksum.readErr
	}
	return fmt.Errorf("%w (%w)", errDamaged, cause)
}

// readDumps reads the rest of the backup, and passes to sink each dump for which wanted returns true. Dumps are
// numbered from 1. readDumps returns an error unless the backup is intact.
func (r *reader) readDumps(wanted func(prefix string, dump int) bool, sink wire.DumpSink) (Summary, error) {
	finished := map[string]Prefix{}
	for number := 1; ; number++ {
		next, err := r.content.Peek(1)
		if err != nil {
			return Summary{}, r.classifyError(err)
		}
		if next[0] == '{' {
			return r.readFooter(finished)
		}
		prefix := Prefix{dump: number}
		isWanted := func() bool { return wanted(prefix.Prefix, number) }
		_, err = wire.ReadDump(r.content, prefix.describingSink(r.Began, forwardIf(isWanted, sink)))
		switch {
		case err == nil:
			finished[prefix.Prefix] = prefix
		case errors.Is(err, wire.ErrDumpDamaged):
			return Summary{}, r.classifyError(err)
		case !errors.Is(err, wire.ErrDumpAborted):
			return Summary{}, err
		}
	}
}

// forwardIf returns a sink that passes a dump on to sink if wanted returns true, and otherwise discards the dump. It
// calls wanted once, when the header of the dump arrives.
func forwardIf(wanted func() bool, sink wire.DumpSink) wire.DumpSink {
	forwarding := false
	return wire.DumpSink{
		Begin: func(dumpHeader wire.DumpHeader) error {
			forwarding = wanted()
			if !forwarding {
				return nil
			}
			return sink.Begin(dumpHeader)
		},
		Add: func(key string, data []byte) error {
			if !forwarding {
				return nil
			}
			return sink.Add(key, data)
		},
		Row: func(key string, data []byte) error {
			if !forwarding || sink.Row == nil {
				return nil
			}
			return sink.Row(key, data)
		},
	}
}

// readFooter reads the footer, checks that nothing but the correct trailer follows it, and returns the summary of the
// backup. finished holds the description of each prefix's last finished dump.
func (r *reader) readFooter(finished map[string]Prefix) (Summary, error) {
	var foot footer
	line, err := r.content.ReadSlice('\n')
	if err == nil {
		err = json.Unmarshal(line, &foot)
	}
	if err != nil {
		return Summary{}, r.classifyError(err)
	}
	_, err = r.content.ReadByte()
	if err == nil {
		return Summary{}, r.classifyError(errors.New("it goes on after its end"))
	}
	if !errors.Is(err, io.EOF) {
		return Summary{}, r.classifyError(err)
	}
	if !r.checksum.verified {
		return Summary{}, r.classifyError(errChecksum)
	}
	return r.summary(foot.Prefixes, finished)
}

// summary returns the summary of a backup of the given prefixes. It fails if one of those prefixes has no entry in
// finished, or if the root is not among them.
func (h header) summary(prefixes []string, finished map[string]Prefix) (Summary, error) {
	summary := Summary{ID: h.ID, Cluster: h.Cluster, Began: h.Began, Without: h.Without}
	for _, name := range prefixes {
		prefix, found := finished[name]
		if !found {
			return Summary{}, fmt.Errorf("%w (it lists prefix %.8q, and has no whole dump of it)", errDamaged, name)
		}
		summary.Prefixes = append(summary.Prefixes, prefix)
	}
	if _, err := summary.find(string(cluster.Root)); err != nil {
		return Summary{}, fmt.Errorf("%w (it lacks the root)", errDamaged)
	}
	return summary, nil
}

// find returns the description of the named prefix, or an error that lists the prefixes which the backup has.
func (s Summary) find(name string) (Prefix, error) {
	var names []string
	for _, prefix := range s.Prefixes {
		if prefix.Prefix == name {
			return prefix, nil
		}
		names = append(names, prefix.Prefix)
	}
	return Prefix{}, fmt.Errorf("the backup has no prefix %s, only %s; "+
		"keys of a prefix that had no node are in %c, and --from-parked restores those",
		name, strings.Join(names, ", "), cluster.Root)
}

// ClusterOf returns the id of the cluster that a backup was taken of. It reads only the header, so it does not notice
// damage further on.
func ClusterOf(from io.Reader) (string, error) {
	r, err := newReader(from)
	if err != nil {
		return "", err
	}
	return r.Cluster, nil
}

// Verify reads a backup to its end and returns its summary. It returns an error unless the backup is intact.
func Verify(from io.Reader) (Summary, error) {
	r, err := newReader(from)
	if err != nil {
		return Summary{}, err
	}
	return r.readDumps(func(string, int) bool { return false }, wire.DumpSink{})
}
