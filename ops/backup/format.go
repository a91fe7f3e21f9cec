// Package backup writes a running cluster to one stream, and makes a data folder from one.
//
// A backup is a zstd frame and a seal. The frame holds a line of JSON, any number of
// dumps, and a last line of JSON that lists the prefixes which count. A prefix may
// have several dumps, some of them given up; its last whole one is what describes it.
// Nothing that is read may be relied on before the seal has been checked.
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

	// maxLineBytes is enough for the addresses of ten thousand nodes.
	maxLineBytes = 1 << 20

	// windowBytes is the compression's memory, on both sides.
	windowBytes = 4 << 20

	// maxNamedKeys bounds the damaged keys that a prefix's summary names.
	maxNamedKeys = 100
)

var (
	errNotABackup = errors.New("it is not a shortring backup, or its start is damaged")
	errDamaged    = errors.New("the backup is cut short or damaged")
)

type header struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Cluster string    `json:"cluster"`
	Began   time.Time `json:"began"`
	Nodes   []node    `json:"nodes"`
	Without []string  `json:"without,omitempty"`
}

type node struct {
	ID      string         `json:"id"`
	Address netip.AddrPort `json:"address"`
	Prefix  string         `json:"prefix,omitempty"`
}

type end struct {
	Prefixes []string `json:"prefixes"`
}

// Summary describes a backup that is whole.
type Summary struct {
	ID       string    `json:"id"`
	Cluster  string    `json:"cluster"`
	Began    time.Time `json:"began"`
	Prefixes []Prefix  `json:"prefixes"`
	// Without names the prefixes that were left out on purpose.
	Without []string `json:"without,omitempty"`
}

// Prefix describes one prefix of a backup.
type Prefix struct {
	Prefix  string `json:"prefix"`
	Records int64  `json:"records"`
	// Complete is the time from which links may be missing. It is zero if the
	// replica that gave them could not say how far behind it was.
	Complete time.Time `json:"complete,omitzero"`
	// Damaged counts the keys that have no intact record, and DamagedKeys names the first of them.
	Damaged     int64    `json:"damaged"`
	DamagedKeys []string `json:"damaged_keys,omitempty"`
	// Behind says that its replica may have lacked writes that were acknowledged before the backup began.
	Behind bool `json:"behind,omitempty"`
	// ClicksLost says that its replica had lost clicks, and that nobody had accepted that.
	// ClicksLostAt is the time before which they may be missing, whether or not it was accepted.
	ClicksLost   bool      `json:"clicks_lost,omitempty"`
	ClicksLostAt time.Time `json:"clicks_lost_at,omitzero"`
	// RowsLostAt is the time before which the audit log and the other tables may lack rows, after a repair that lost some.
	RowsLostAt time.Time `json:"rows_lost_at,omitzero"`

	// dump is its place among the backup's dumps, from 1, when that is read.
	dump int
	// auditFrom is as in the dump's header.
	auditFrom *time.Time
}

// describing returns a sink that describes a dump on its way to another. began is when its backup did.
func (p *Prefix) describing(began time.Time, next wire.DumpSink) wire.DumpSink {
	return wire.DumpSink{
		Begin: func(begun wire.DumpHeader) error {
			if _, err := cluster.ParsePrefix(begun.Prefix); err != nil {
				return fmt.Errorf("%w: its prefix %w", wire.ErrDumpDamaged, err)
			}
			p.Prefix, p.Complete = begun.Prefix, begun.Complete
			p.Behind, p.auditFrom = isBehind(begun, began), begun.AuditFrom
			p.ClicksLost, p.ClicksLostAt = begun.TalliesPartial, begun.TalliesLostAt
			// A replica of format 1 lost its audit log whenever it lost its clicks.
			p.RowsLostAt = *cmp.Or(begun.RowsLostAt, &begun.TalliesLostAt)
			return next.Begin(begun)
		},
		Add: func(key string, data []byte) error {
			if p.Records++; len(data) == 0 {
				if p.Damaged++; p.Damaged <= maxNamedKeys {
					p.DamagedKeys = append(p.DamagedKeys, key)
				}
			}
			return next.Add(key, data)
		},
		Row: next.Row,
	}
}

// writer takes dumps between a header and an end.
type writer struct {
	sealer     *sealer
	compressed *zstd.Encoder
	// failure is the first write's that failed. No second try mends that.
	failure error
}

func newWriter(to io.Writer, first header) (*writer, error) {
	w := &writer{sealer: newSealer(to)}
	var err error
	w.compressed, err = zstd.NewWriter(w.sealer, zstd.WithEncoderCRC(true), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(windowBytes))
	if err != nil {
		return nil, err
	}
	first.Format, first.Version = formatName, formatVersion
	return w, json.NewEncoder(w).Encode(first)
}

func (w *writer) Write(data []byte) (n int, err error) {
	if w.failure == nil {
		n, w.failure = w.compressed.Write(data)
	}
	return n, w.failure
}

func (w *writer) finish(prefixes []string) error {
	if err := json.NewEncoder(w).Encode(end{Prefixes: prefixes}); err != nil {
		return err
	}
	if err := w.compressed.Close(); err != nil {
		return err
	}
	return w.sealer.seal()
}

// reader reads a backup once, from its start to its end.
type reader struct {
	header
	sealed     *unsealer
	compressed *zstd.Decoder
	content    *bufio.Reader
}

// newReader reads the header. It starts no goroutine, so there is nothing to close.
func newReader(from io.Reader) (*reader, error) {
	r := &reader{sealed: newUnsealer(from)}
	var err error
	r.compressed, err = zstd.NewReader(r.sealed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(windowBytes), zstd.WithDecoderMaxMemory(windowBytes))
	if err != nil {
		return nil, err
	}
	r.content = bufio.NewReaderSize(r.compressed, maxLineBytes)
	line, err := r.content.ReadSlice('\n')
	switch {
	case err != nil && !errors.Is(err, zstd.ErrMagicMismatch) && !errors.Is(err, bufio.ErrBufferFull):
		return nil, r.blame(err)
	case json.Unmarshal(line, &r.header) != nil || r.Format != formatName:
		return nil, errNotABackup
	case r.Version != formatVersion:
		return nil, fmt.Errorf("the backup has version %d, and this shortring reads version %d; upgrade shortring", r.Version, formatVersion)
	case r.ID == "" || r.Cluster == "":
		return nil, errNotABackup
	}
	return r, nil
}

// blame tells a stream that could not be read from one that is wrong.
func (r *reader) blame(cause error) error {
	if r.sealed.failure != nil {
		return r.sealed.failure
	}
	return fmt.Errorf("%w (%w)", errDamaged, cause)
}

// readDumps gives the sink the dumps that are wanted. It returns nil only if the backup is whole.
func (r *reader) readDumps(wanted func(prefix string, dump int) bool, sink wire.DumpSink) (Summary, error) {
	whole := map[string]Prefix{}
	for number := 1; ; number++ {
		if next, err := r.content.Peek(1); err != nil {
			return Summary{}, r.blame(err)
		} else if next[0] == '{' {
			return r.readEnd(whole)
		}
		prefix := Prefix{dump: number}
		_, err := wire.ReadDump(r.content, prefix.describing(r.Began, only(func() bool { return wanted(prefix.Prefix, number) }, sink)))
		switch {
		case err == nil:
			whole[prefix.Prefix] = prefix
		case errors.Is(err, wire.ErrDumpDamaged):
			return Summary{}, r.blame(err)
		case !errors.Is(err, wire.ErrDumpAborted):
			return Summary{}, err
		}
	}
}

// only returns a sink that passes a dump on if it is wanted once it has begun.
func only(wanted func() bool, sink wire.DumpSink) wire.DumpSink {
	passing := false
	return wire.DumpSink{
		Begin: func(begun wire.DumpHeader) error {
			if passing = wanted(); !passing {
				return nil
			}
			return sink.Begin(begun)
		},
		Add: func(key string, data []byte) error {
			if !passing {
				return nil
			}
			return sink.Add(key, data)
		},
		Row: func(key string, data []byte) error {
			if !passing || sink.Row == nil {
				return nil
			}
			return sink.Row(key, data)
		},
	}
}

func (r *reader) readEnd(whole map[string]Prefix) (Summary, error) {
	var last end
	line, err := r.content.ReadSlice('\n')
	if err == nil {
		err = json.Unmarshal(line, &last)
	}
	if err != nil {
		return Summary{}, r.blame(err)
	}
	if _, err := r.content.ReadByte(); err == nil {
		return Summary{}, r.blame(errors.New("it goes on after its end"))
	} else if !errors.Is(err, io.EOF) {
		return Summary{}, r.blame(err)
	}
	if !r.sealed.intact {
		return Summary{}, r.blame(errSeal)
	}
	return r.summary(last.Prefixes, whole)
}

func (h header) summary(prefixes []string, whole map[string]Prefix) (Summary, error) {
	summary := Summary{ID: h.ID, Cluster: h.Cluster, Began: h.Began, Without: h.Without}
	for _, name := range prefixes {
		prefix, found := whole[name]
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

func (s Summary) find(name string) (Prefix, error) {
	var names []string
	for _, prefix := range s.Prefixes {
		if prefix.Prefix == name {
			return prefix, nil
		}
		names = append(names, prefix.Prefix)
	}
	return Prefix{}, fmt.Errorf("the backup has no prefix %s, only %s; keys of a prefix that had no node are in %c, and --from-parked restores those", name, strings.Join(names, ", "), cluster.Root)
}

// ClusterOf returns the id of a backup's cluster, from its start alone.
func ClusterOf(from io.Reader) (string, error) {
	r, err := newReader(from)
	if err != nil {
		return "", err
	}
	return r.Cluster, nil
}

// Verify reads a backup through, and fails unless it is whole.
func Verify(from io.Reader) (Summary, error) {
	r, err := newReader(from)
	if err != nil {
		return Summary{}, err
	}
	return r.readDumps(func(string, int) bool { return false }, wire.DumpSink{})
}
