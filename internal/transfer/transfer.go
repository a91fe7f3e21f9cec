// Package transfer reads and writes files of links, for import and export.
//
// An import reads its file at least twice. The first pass stores nothing, and looks for anything that makes the file as
// a whole ambiguous. The last pass stores the links, and reports exactly one outcome for each, in the order of the
// file. Every pass streams the file, and so does an export.
//
// In each pass a reading splits the file into rows, a layout says which column holds which field, and a converter turns
// each row into links. A column gets a field by its name (fields.go), if its values fit (evidence.go). A column that
// gets none, but looks as if it should, stops the import (doubts.go).
package transfer

import (
	"context"
	"fmt"
	"strings"
	"time"

	"shortring/internal/api"
)

// Server is the server for which links are read or written.
type Server interface {
	Domains(ctx context.Context) (api.List[api.Domain], error)
}

// Store receives the links of an import. Its Import method may be called from two goroutines at once.
type Store interface {
	Server
	Import(ctx context.Context, links []api.LinkData, mode api.ImportMode) (api.ImportResults, error)
	EditDomain(ctx context.Context, name string, fields api.DomainFields) (api.Domain, error)
}

// Host is an optional interface for a Store or a Source. A server implements it so that an import or export shares
// memory and CPU with other requests.
type Host interface {
	// Reserve is called before each allocation that grows with the size of the file. It returns an error to refuse the
	// allocation.
	Reserve(bytes int) error
	// Yield is called often while a file is read. It may block to let other requests use the CPU.
	Yield(ctx context.Context) error
}

// unlimitedHost is the Host for a command, which has its process to itself. It never refuses and never blocks.
type unlimitedHost struct{}

func (unlimitedHost) Reserve(int) error { return nil }

func (unlimitedHost) Yield(context.Context) error { return nil }

// hostOf returns its argument if that implements Host, and otherwise an unlimitedHost.
func hostOf[T any](storeOrSource T) Host {
	if host, shared := any(storeOrSource).(Host); shared {
		return host
	}
	return unlimitedHost{}
}

// Source supplies the links of an export.
type Source interface {
	Server
	Export(ctx context.Context, query api.ExportQuery) (api.ExportPage, error)
}

// DateOrder says how to read a date such as 03/04/2025.
type DateOrder string

// These are the possible orders of day and month.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// Options tell an import what the file itself does not say. The zero value suits most files.
type Options struct {
	// Columns maps a name from Fields to the column that holds that field. A column is given by its name, or by its
	// number counting from 1. An empty string means that the field is not read.
	Columns map[string]string
	// TimeZone is used for times that have no zone.
	TimeZone  *time.Location
	DateOrder DateOrder
	// Encoding is the file's character encoding, by a name that browsers know, such as windows-1252. If it is empty,
	// the file is read as UTF-8, unless a byte order mark says otherwise.
	Encoding string
	// Domains maps the host of the short links in the file to one of this server's domains, or to "default". The entry
	// for "" applies to links that name no host, and also to the file's host if it has only one.
	Domains map[string]string
	// Site is the URL of the site whose pages the file's relative destinations name.
	Site string
	// AssumePublic allows a file that does not show which of its product's links have a password.
	AssumePublic bool
	// Team is the team that gets the links, in place of any that the file names.
	Team string
	// Owner is the user who gets the links. Only an admin can name one.
	Owner          string
	Update, DryRun bool
	// Progress, if set, is called with the number of the pass, 1 or 2, and the fraction of the file that it has read.
	Progress func(pass int, done float64)

	// onlyReads is set by Read. Lines that seem to be one URL each are then taken whole, although they could be several
	// cells. No hint then asks for a mapping of hosts, which Read's callers do not offer.
	onlyReads bool
}

// Ambiguity is the error for a file that could be read in more than one way. It stops an import before anything is
// stored.
type Ambiguity struct {
	// Line is the line that shows the problem, or 0 if no single row does.
	Line  int
	Cause string
	// Flag names the option that resolves the ambiguity: column, timezone, date-order, encoding, domain or
	// assume-public.
	Flag string
	// Values holds the best guess at that option's value, or several if the option is to be repeated. It is empty if
	// the option takes no value.
	Values []string

	// ofWholeLines is true if each line seems to be one URL, but may be several cells.
	ofWholeLines bool
}

func (a *Ambiguity) Error() string {
	text := fmt.Sprintf("%s, go on with --%s", a.Cause, a.Flag)
	if len(a.Values) > 0 {
		flag := " --" + a.Flag + " "
		text = fmt.Sprintf("%s; fix this with --%s, as in%s%s", a.Cause, a.Flag, flag, strings.Join(a.Values, flag))
	}
	if a.Line == 0 {
		return text
	}
	return fmt.Sprintf("line %d: %s", a.Line, text)
}

// Outcome is the result of importing one link.
type Outcome struct {
	// Line is the line on which the link's row begins. One row of a Bitly export may give several links.
	Line int `json:"line"`
	// Link holds as much of the link as could be read. Its Domain is the name of a domain on this server, and is empty
	// for the default domain.
	Link api.LinkData `json:"link"`
	// Root is true if the row is not a link, but sets a domain's root_url.
	Root bool `json:"root,omitempty"`
	// Outcome is api.ImportCreated, api.ImportUpdated, api.ImportUnchanged or api.ImportRejected. It is empty for a
	// link that has only been read.
	Outcome string `json:"outcome"`
	// Reason says why the link was rejected.
	Reason string `json:"reason,omitempty"`
	// ShortURL is set if the row had no key and the server has given it one.
	ShortURL string `json:"short_url,omitempty"`

	// incomplete is the Incomplete of the row's api.ImportResult.
	incomplete bool
	// complete is true if the row holds every field of its link, as a line of shortring's JSON Lines export does.
	complete bool
	// unread holds the cells that could not be parsed. raw holds the row's text if it could not be split into cells.
	// Both are for the rejects file.
	unread map[field]string
	raw    string
}

// Summary counts the outcomes of an import.
type Summary struct {
	// Format names the product that wrote the file, or else the kind of file.
	Format    string `json:"format"`
	DryRun    bool   `json:"dry_run"`
	Created   int    `json:"created"`
	Updated   int    `json:"updated"`
	Unchanged int    `json:"unchanged"`
	Rejected  int    `json:"rejected"`
	// Notes are sentences for the user about what the import assumed or left out.
	Notes []string `json:"notes"`
}

// Format is a kind of file that Export writes.
type Format string

// The formats of an export.
const (
	CSV       Format = "csv"
	JSONLines Format = "jsonl"
	Nginx     Format = "nginx"
)

// Exported is the summary of an export.
type Exported struct {
	Links int `json:"links"`
	// Notes are sentences for the user about what the format left out or simplified.
	Notes []string `json:"notes"`
}
