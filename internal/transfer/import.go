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

// importer holds the state of one import.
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

// Import stores the links of a file, and calls each with the outcome of every link, in the order of the file. If it
// fails part of the way through, the summary still counts the outcomes reported so far.
func Import(ctx context.Context, store Store, file io.ReadSeeker, options Options, each func(Outcome) error) (Summary, error) {
	summary := Summary{DryRun: options.DryRun, Notes: []string{}}
	m, err := newImporter(ctx, store, file, options)
	if err == nil {
		err = m.firstPass(ctx, &summary)
	}
	if err != nil {
		return summary, err
	}
	var withoutPassword, expired int
	now := time.Now()
	out := newSender(ctx, store, options, m.hosts, func(o Outcome) error {
		summary.count(o.Outcome)
		if o.Outcome == api.ImportCreated && o.Link.PasswordProtected && o.Link.PasswordHash == "" {
			withoutPassword++
		}
		if at := o.Link.ExpiresAt; o.Outcome == api.ImportCreated && !o.complete && !at.IsZero() && at.Before(now) {
			expired++
		}
		return each(o)
	})
	defer out.close()
	_, err = m.pass(ctx, 2, func(r *row) error {
		for _, o := range m.convert(r) {
			o.Link.Domain = m.hosts.domainFor(o.Link.Domain)
			o.Link.Owner = cmp.Or(options.Owner, o.Link.Owner)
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
	if withoutPassword > 0 {
		summary.note("Links whose password is not in the file arrive disabled (%d). Give each a password, and enable it.", withoutPassword)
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
	m.zone = options.TimeZone
	m.order = options.DateOrder
	if !slices.Contains([]DateOrder{"", DayFirst, MonthFirst}, m.order) {
		return nil, fmt.Errorf("the order of dates is %s or %s, not %q", DayFirst, MonthFirst, m.order)
	}
	m.chosen, err = parseColumns(options.Columns)
	if err != nil {
		return nil, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	if err := refuseNeedlessEncoding(file, options.Encoding); err != nil {
		return nil, err
	}
	m.size, err = file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	domains, err := store.Domains(ctx)
	if err != nil {
		return nil, err
	}
	m.hosts, err = newHosts(domains.Items, options.Domains)
	return m, err
}

// firstPass reads the file without storing anything, and decides how to read its hosts and dates. It reports the
// ambiguities of both together, so that the user can resolve them in one go.
func (m *importer) firstPass(ctx context.Context, summary *Summary) error {
	from := unknown
	read, err := m.pass(ctx, 1, func(r *row) error {
		if from == unknown {
			from = r.product
		}
		for _, o := range m.convert(r) {
			if err := m.hosts.observe(o); err != nil {
				return err
			}
		}
		return r.checkAddressColumns(m.chosen)
	})
	if err != nil {
		return err
	}
	notes, err := m.hosts.assignDomains(from == shortring)
	summary.Format = cmp.Or(from.name, read.kind)
	summary.Notes = append(summary.Notes, read.allNotes()...)
	summary.Notes = append(summary.Notes, notes...)
	if m.assumedUTC.line > 0 {
		summary.note("Times with no zone, such as %q, were read as UTC. --timezone names another.", m.assumedUTC.text)
	}
	if m.withRules > 0 {
		summary.note("Links with redirect rules (%d) arrive with their main URL only, since the rules are not in the file.", m.withRules)
	}
	err = errors.Join(err, m.resolveTimes())
	if m.inferredOrder != "" {
		summary.note("Dates such as %q were read in the order %s, as the file's dates suggest. --date-order names another.",
			m.ambiguousDate.text, m.inferredOrder)
	}
	return err
}

// pass reads the file from its start, and calls each for every row. number identifies the pass to Options.Progress.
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
	progress := func(bytes int64) {
		if m.options.Progress != nil {
			m.options.Progress(number, float64(bytes)/float64(max(m.size, 1)))
		}
	}
	// Read only as much as the file held when the import began, so that both passes agree even if it grows.
	file := &progressReader{from: io.LimitReader(m.file, m.size), pause: pause, report: progress}
	return read, read.read(file, m.options.Encoding)
}

// progressReader calls pause before each read, and afterwards reports the total number of bytes read.
type progressReader struct {
	from   io.Reader
	read   int64
	report func(read int64)
	pause  func() error
}

func (w *progressReader) Read(into []byte) (int, error) {
	if err := w.pause(); err != nil {
		return 0, err
	}
	n, err := w.from.Read(into)
	w.read += int64(n)
	w.report(w.read)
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
