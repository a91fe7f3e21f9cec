package transfer

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"time"

	"shortring/internal/api"
)

// csvFields are the columns of a CSV export, in order.
var csvFields = []field{
	keyField, domainField, urlField, titleField, tagsField, stateField, ownerField,
	createdField, updatedField, expiresField, clicksField, passwordField, notesField, teamField,
}

// linkWriter writes links in one format. Its end method finishes the file, and adds notes to the summary.
type linkWriter interface {
	write(api.LinkData) error
	end(*Exported) error
}

// Waiter is an optional interface for a Source, with which a user learns why an export makes no progress.
type Waiter interface {
	// Waiting is called as soon as a page has failed and will be asked for again, for up to the given time. It is
	// called once for each different cause.
	Waiting(cause error, limit time.Duration)
	// Resumed is called when the page that was waited for has come.
	Resumed()
}

// fetchPage returns a page of an export. It retries while the page fails for a cause that may go away by itself, such
// as a prefix that does not answer, and tells a Waiter about that.
func fetchPage(ctx context.Context, source Source, query api.ExportQuery) (api.ExportPage, error) {
	waiter, listens := source.(Waiter)
	var reported []string
	page, err := retry(ctx, func() (api.ExportPage, error) {
		page, err := source.Export(ctx, query)
		if listens && err != nil && ctx.Err() == nil && retryable(err) && !slices.Contains(reported, err.Error()) {
			reported = append(reported, err.Error())
			waiter.Waiting(err, maxWaiting)
		}
		return page, err
	})
	if err == nil && len(reported) > 0 {
		waiter.Resumed()
	}
	return page, err
}

// Export writes all links that match a query. It overwrites the query's Cursor and Tombstones.
func Export(ctx context.Context, source Source, to io.Writer, format Format, query api.ExportQuery) (Exported, error) {
	summary := Exported{Notes: []string{}}
	buffered := bufio.NewWriter(to)
	query.Cursor = ""
	query.Tombstones = format == JSONLines
	// This first call is not retried, so that a wrong server address is reported at once.
	domains, err := source.Domains(ctx)
	if err != nil {
		return summary, err
	}
	out, err := newWriter(buffered, format, domains.Items, hostOf(source))
	if err != nil {
		return summary, err
	}
	for {
		page, err := fetchPage(ctx, source, query)
		if err != nil {
			return summary, err
		}
		for _, one := range page.Items {
			if err := out.write(one); err != nil {
				return summary, err
			}
			summary.Links++
		}
		if page.NextCursor == nil {
			break
		}
		query.Cursor = *page.NextCursor
	}
	if err := out.end(&summary); err != nil {
		return summary, err
	}
	return summary, buffered.Flush()
}

func newWriter(to io.Writer, format Format, domains []api.Domain, host Host) (linkWriter, error) {
	switch format {
	case CSV:
		return &csvWriter{to: to}, api.WriteRow(to, csvHeader(csvFields))
	case JSONLines:
		w := &jsonWriter{encoder: json.NewEncoder(to)}
		w.encoder.SetEscapeHTML(false)
		return w, nil
	case Nginx:
		return newNginxWriter(to, domains, time.Now(), host)
	}
	return nil, fmt.Errorf("the format is %s, %s or %s, not %q", CSV, JSONLines, Nginx, format)
}

type jsonWriter struct {
	encoder      *json.Encoder
	withPassword int
}

func (w *jsonWriter) write(l api.LinkData) error {
	if l.PasswordProtected && l.PasswordHash == "" {
		w.withPassword++
	}
	l.Blocked = false // Being blocked follows from this server's rules, and is not part of the link.
	return w.encoder.Encode(l)
}

func (w *jsonWriter) end(summary *Exported) error {
	summary.note(w.withPassword, "A viewer gets no password hashes, so links that have one (%d) would be imported disabled.")
	return nil
}

type csvWriter struct {
	to                        io.Writer
	withOptions, withPassword int
}

func (w *csvWriter) write(l api.LinkData) error {
	if l.PasswordProtected {
		w.withPassword++
	}
	if l.Analytics != "" || len(l.FurtherKeys) > 0 || !reflect.ValueOf(l.ShownOptions).IsZero() {
		w.withOptions++
	}
	cells := make([]string, len(csvFields))
	for i, f := range csvFields {
		cells[i] = cellOf(l, f)
	}
	return api.WriteRow(w.to, cells)
}

func (w *csvWriter) end(summary *Exported) error {
	summary.note(w.withOptions, "CSV leaves out the options and further keys of links that have some (%d). JSON Lines carries them.")
	summary.note(w.withPassword, "CSV has no passwords, so links that have one (%d) would be imported disabled. JSON Lines carries them.")
	return nil
}

// note adds a note about a number of links, unless that number is 0.
func (e *Exported) note(links int, format string) {
	if links > 0 {
		e.Notes = append(e.Notes, fmt.Sprintf(format, links))
	}
}

func csvHeader(columns []field) (names []string) {
	for _, f := range columns {
		if f == urlField {
			names = append(names, "long_url")
		} else {
			names = append(names, f.String())
		}
	}
	return names
}

// cellOf returns the text of one field of a link, as a CSV cell holds it.
func cellOf(l api.LinkData, f field) string {
	switch f {
	case keyField:
		return l.Key
	case domainField:
		return l.Domain
	case urlField:
		return l.LongURL
	case titleField:
		return l.Title
	case tagsField:
		return JoinTags(l.Tags)
	case notesField:
		return l.Notes
	case stateField:
		return l.State
	case ownerField:
		return l.Owner
	case teamField:
		return l.Team
	case createdField:
		return TimeCell(l.CreatedAt)
	case updatedField:
		return TimeCell(l.UpdatedAt)
	case expiresField:
		return TimeCell(l.ExpiresAt)
	case startsField:
		return TimeCell(l.StartsAt)
	case clicksField:
		return strconv.FormatInt(l.Clicks, 10)
	case maxClicksField:
		return strconv.FormatInt(l.MaxClicks, 10)
	case passwordField:
		return strconv.FormatBool(l.PasswordProtected)
	default:
		return optionsOf(l)
	}
}

// TimeCell returns a time in UTC with all its digits, so that an import reads the same time. The zero time is empty.
func TimeCell(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.RFC3339Nano)
}
