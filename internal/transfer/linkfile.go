package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"shortring/internal/transfer/xlsx"
)

// linkFile is a file of links that is being read.
type linkFile struct {
	options Options
	file    io.ReadSeeker
	size    int64
	chosen  chosenColumns
	host    Host
	// book is nil until the file has been opened as a workbook.
	book *xlsx.Workbook

	// The first pass teaches these how to read the file's dates, hosts, keys and relative destinations.
	converter
	hosts     *hosts
	keyCase   keyCase
	relatives relatives
}

// openLinkFile makes the first pass over a file, and adds the file's format and the notes about it to the summary.
func openLinkFile(ctx context.Context, server Server, file io.ReadSeeker, options Options, summary *Summary) (*linkFile, error) {
	host := hostOf(server)
	f := &linkFile{
		options: options, file: file, host: host,
		keyCase:   keyCase{spellings: newHashTable[uint64](host)},
		relatives: relatives{host: host, wanted: map[string]*relative{}},
	}
	f.zone = options.TimeZone
	f.order = options.DateOrder
	if !slices.Contains([]DateOrder{"", DayFirst, MonthFirst}, f.order) {
		return nil, fmt.Errorf("the order of dates is %s or %s, not %q", DayFirst, MonthFirst, f.order)
	}
	var columnsErr, siteErr, sizeErr error
	f.chosen, columnsErr = parseColumns(options.Columns)
	f.relatives.site, siteErr = parseSite(options.Site)
	f.size, sizeErr = file.Seek(0, io.SeekEnd)
	if err := cmp.Or(columnsErr, siteErr, sizeErr); err != nil {
		return nil, err
	}
	domains, err := server.Domains(ctx)
	if err != nil {
		return nil, err
	}
	if f.hosts, err = newHosts(domains.Items, options.Domains); err != nil {
		return nil, err
	}
	if err := f.firstPass(ctx, summary); err != nil {
		return nil, err
	}
	return f, f.collectRelatives(ctx)
}

// firstPass reads the file without storing anything, and decides how to read it. It reports all the ambiguities that
// need the whole file together, so that the user can resolve them in one go.
func (f *linkFile) firstPass(ctx context.Context, summary *Summary) error {
	from := unknown
	var hiddenPasswords error
	read := f.newReading(ctx, func(r *row) error {
		if from == unknown {
			from = r.product
		}
		if hiddenPasswords == nil {
			hiddenPasswords = f.checkPasswordsShow(r)
		}
		return f.observe(r)
	})
	read.examines = true
	if err := f.pass(ctx, 1, read); err != nil {
		return err
	}
	columnNotes, columnsErr := read.end()
	hostNotes, hostsErr := f.hosts.assignDomains(from == shortring)
	if ambiguity, found := errors.AsType[*Ambiguity](hostsErr); found && f.options.onlyReads {
		hostsErr = errors.New(ambiguity.Cause + "; shortring import can put each host's links on a domain that you choose")
	}
	timesErr := f.resolveTimes()
	summary.Format = cmp.Or(from.name, read.kind)
	summary.Notes = append(summary.Notes, slices.Concat(columnNotes, hostNotes, f.assumptions())...)
	return errors.Join(hiddenPasswords, columnsErr, hostsErr, timesErr)
}

// observe learns what it can from a row during the first pass.
func (f *linkFile) observe(r *row) error {
	for _, o := range f.convert(r) {
		hostField := shortField
		if r.cells[domainField] != "" {
			hostField = domainField
		}
		if err := cmp.Or(f.hosts.observe(o, hostField), f.relatives.observe(o, r.product)); err != nil {
			return err
		}
		if r.product.ignoresCase {
			f.keyCase.observe(o)
		}
	}
	return r.checkAddressColumns(f.chosen)
}

// checkPasswordsShow returns an Ambiguity if the row comes from a product whose links can have passwords, and has no
// column that says whether this link has one.
func (f *linkFile) checkPasswordsShow(r *row) error {
	if r.product.passwordAdvice == "" || r.layout == nil || r.layout.has(passwordField) || f.options.AssumePublic {
		return nil
	}
	return &Ambiguity{Flag: "assume-public", Cause: fmt.Sprintf(
		"this file of %s's does not show which links have a password, so protected links would arrive open (%s); "+
			"if every link may be public", r.product.name, r.product.passwordAdvice)}
}

// assumptions returns the notes about what the first pass has assumed of the file as a whole.
func (f *linkFile) assumptions() (notes []string) {
	if f.assumedUTC.line > 0 {
		notes = append(notes, fmt.Sprintf("Times with no zone, such as %q, were read as UTC. --timezone names another.", f.assumedUTC.text))
	}
	if f.inferredOrder != "" {
		notes = append(notes, fmt.Sprintf(
			"Dates such as %q were read in the order %s, as the file's dates suggest. --date-order names another.",
			f.ambiguousDate.text, f.inferredOrder))
	}
	clash := f.keyCase.clash
	if clash.line > 0 {
		notes = append(notes, fmt.Sprintf("The key %.60q on line %d differs from another only in letter case, so every key keeps its case.",
			clash.text, clash.line))
	}
	return notes
}

// collectRelatives reads the file once more if it has relative destinations, to find the links that they may mean.
func (f *linkFile) collectRelatives(ctx context.Context) error {
	if len(f.relatives.wanted) == 0 {
		return nil
	}
	return f.pass(ctx, 1, f.newReading(ctx, func(r *row) (err error) {
		for _, o := range f.convert(r) {
			err = cmp.Or(err, f.relatives.collect(o, r.product))
		}
		return err
	}))
}

// each makes the last pass. It calls visit with each link, as it is to be stored, and with the row that it comes from.
func (f *linkFile) each(ctx context.Context, visit func(Outcome, *row) error) error {
	f.remarks = remarks{}
	return f.pass(ctx, 2, f.newReading(ctx, func(r *row) error {
		for _, o := range f.convert(r) {
			f.complete(&o, r.product)
			if err := visit(o, r); err != nil {
				return err
			}
		}
		return nil
	}))
}

// complete applies to a link what the first pass has decided.
func (f *linkFile) complete(o *Outcome, from *product) {
	to := &o.Link
	if f.relatives.resolve(o, from) {
		f.remark(o.Line, "Links that led to another link of the file lead straight to that link's destination")
	}
	spelled := to.Key
	if from.ignoresCase {
		o.rememberEarlier()
		to.Key = f.keyCase.stored(spelled)
	}
	to.Domain = f.hosts.domainFor(to.Domain)
	to.Owner = cmp.Or(f.options.Owner, to.Owner)
	to.Team = cmp.Or(f.options.Team, to.Team)
	if to.Earlier != nil {
		// The links of one row share their Earlier until here.
		to.Earlier = new(*to.Earlier)
		to.Earlier.Key = spelled
		to.Earlier.Domain = to.Domain
		to.Earlier.Owner = to.Owner
		to.Earlier.Team = to.Team
	}
}

// newReading returns a reading that calls each for every row, and lets other work run in between.
func (f *linkFile) newReading(ctx context.Context, each func(*row) error) *reading {
	return &reading{
		chosen: f.chosen, linesAreURLs: f.options.onlyReads,
		workbook: func() (*xlsx.Workbook, error) { return f.openWorkbook(func() error { return f.pause(ctx) }) },
		each: func(r *row) error {
			if err := f.pause(ctx); err != nil {
				return err
			}
			return each(r)
		},
	}
}

func (f *linkFile) pause(ctx context.Context) error {
	err := f.host.Yield(ctx)
	return cmp.Or(ctx.Err(), err)
}

// pass reads the file from its start. number identifies the pass to Options.Progress.
func (f *linkFile) pass(ctx context.Context, number int, read *reading) error {
	if _, err := f.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	progress := func(bytes int64) {
		if f.options.Progress != nil {
			f.options.Progress(number, float64(bytes)/float64(max(f.size, 1)))
		}
	}
	// Read only as much as the file held when the import began, so that all passes agree even if it grows.
	file := &progressReader{from: io.LimitReader(f.file, f.size), pause: func() error { return f.pause(ctx) }, report: progress}
	return read.read(file, f.options.Encoding)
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
