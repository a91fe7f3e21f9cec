package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"shortring/internal/api"
	"shortring/internal/transfer/xlsx"
)

// importer is one import of one file.
type importer struct {
	options Options
	file    io.ReadSeeker
	size    int64
	chosen  chosenColumns
	hosts   *hosts
	host    Host
	// book is nil until the file has been opened as a workbook.
	book *xlsx.Workbook
	converter
}

// Import stores the links of a file, and calls each with every outcome in order. The summary holds even with an error.
func Import(ctx context.Context, store Store, file io.ReadSeeker, options Options, each func(Outcome) error) (Summary, error) {
	summary := Summary{DryRun: options.DryRun, Notes: []string{}}
	m, err := newImporter(ctx, store, file, options)
	if err == nil {
		err = m.survey(ctx, &summary)
	}
	if err != nil {
		return summary, err
	}
	locked, expired, now := 0, 0, time.Now()
	out := newSender(ctx, store, options, m.hosts, func(o Outcome) error {
		if summary.count(o.Outcome); o.Outcome == api.ImportCreated && o.Link.PasswordProtected && o.Link.PasswordHash == "" {
			locked++
		}
		if at := o.Link.ExpiresAt; o.Outcome == api.ImportCreated && !o.whole && !at.IsZero() && at.Before(now) {
			expired++
		}
		return each(o)
	})
	defer out.close()
	_, err = m.pass(ctx, 2, func(r *row) error {
		for _, o := range m.convert(r) {
			o.Link.Domain, o.Link.Owner = m.hosts.place(o.Link.Domain), cmp.Or(options.Owner, o.Link.Owner)
			if err := out.add(o); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = out.finish()
	}
	if err == nil && summary.Created+summary.Updated+summary.Unchanged+summary.Rejected == 0 {
		summary.note("The file has no links.")
	}
	if locked > 0 {
		summary.note("Links whose password is not in the file arrive disabled (%d). Give each a password, and enable it.", locked)
	}
	if expired > 0 {
		summary.note("Links whose expiry has passed (%d) do not redirect. --column expires_at= leaves expiries out.", expired)
	}
	if out.full() {
		summary.note("Past the first %d keys, a key that comes twice was judged only against what was stored.", len(out.keys))
	}
	return summary, err
}

func newImporter(ctx context.Context, store Store, file io.ReadSeeker, options Options) (m *importer, err error) {
	m = &importer{options: options, file: file, host: hostOf(store)}
	m.zone, m.order = options.TimeZone, options.DateOrder
	if !slices.Contains([]DateOrder{"", DayFirst, MonthFirst}, m.order) {
		return nil, fmt.Errorf("the order of dates is %s or %s, not %q", DayFirst, MonthFirst, m.order)
	}
	if m.chosen, err = parseColumns(options.Columns); err != nil {
		return nil, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	if err := refuseNeedlessEncoding(file, options.Encoding); err != nil {
		return nil, err
	}
	if m.size, err = file.Seek(0, io.SeekEnd); err != nil {
		return nil, err
	}
	domains, err := store.Domains(ctx)
	if err != nil {
		return nil, err
	}
	m.hosts, err = newHosts(domains.Items, options.Domains)
	return m, err
}

// survey is the first pass. It names everything that is ambiguous at once.
func (m *importer) survey(ctx context.Context, summary *Summary) error {
	from := unknown
	read, err := m.pass(ctx, 1, func(r *row) error {
		if from == unknown {
			from = r.product
		}
		for _, o := range m.convert(r) {
			if err := m.hosts.see(o); err != nil {
				return err
			}
		}
		return r.disagreement(m.chosen)
	})
	if err != nil {
		return err
	}
	notes, err := m.hosts.settle(from == shortring)
	summary.Format, summary.Notes = cmp.Or(from.name, read.kind), append(append(summary.Notes, read.allNotes()...), notes...)
	if m.assumedUTC.line > 0 {
		summary.note("Times with no zone, such as %q, were read as UTC. --timezone names another.", m.assumedUTC.text)
	}
	if m.withRules > 0 {
		summary.note("Links with redirect rules (%d) arrive with their main URL only, since the rules are not in the file.", m.withRules)
	}
	if err = errors.Join(err, m.settle()); m.shown != "" {
		summary.note("Dates such as %q were read in the order %s, as the file's dates suggest. --date-order names another.", m.either.text, m.shown)
	}
	return err
}

func (m *importer) pass(ctx context.Context, number int, each func(*row) error) (*reading, error) {
	if _, err := m.file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	pause := func() error {
		err := m.host.Yield(ctx)
		return cmp.Or(ctx.Err(), err)
	}
	read := &reading{
		chosen:   m.chosen,
		workbook: func() (*xlsx.Workbook, error) { return m.openWorkbook(pause) },
		each: func(r *row) error {
			if err := pause(); err != nil {
				return err
			}
			return each(r)
		},
	}
	// No further than at first, should the file be growing.
	return read, read.read(&watchedReader{from: io.LimitReader(m.file, m.size), pause: pause, tell: func(bytes int64) {
		if m.options.Progress != nil {
			m.options.Progress(number, float64(bytes)/float64(max(m.size, 1)))
		}
	}}, m.options.Encoding)
}

type watchedReader struct {
	from  io.Reader
	read  int64
	tell  func(read int64)
	pause func() error
}

func (w *watchedReader) Read(into []byte) (int, error) {
	if err := w.pause(); err != nil {
		return 0, err
	}
	n, err := w.from.Read(into)
	w.read += int64(n)
	w.tell(w.read)
	return n, err
}

func (s *Summary) note(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

func (s *Summary) count(outcome string) {
	switch outcome {
	case api.ImportCreated:
		s.Created++
	case api.ImportUpdated:
		s.Updated++
	case api.ImportUnchanged:
		s.Unchanged++
	default:
		s.Rejected++
	}
}
