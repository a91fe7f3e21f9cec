// Package transfer reads and writes files of links, for import and export.
//
// An import reads its file twice. The first pass stores nothing, and finds what is
// ambiguous about the whole file; the second gives every row exactly one outcome,
// in order. Both stream, as an export does.
package transfer

import (
	"context"
	"fmt"
	"time"

	"shortring/internal/api"
)

// Store takes an import. Its Import is called from two goroutines at once.
type Store interface {
	Import(ctx context.Context, links []api.LinkData, mode api.ImportMode) (api.ImportResults, error)
	Domains(ctx context.Context) (api.List[api.Domain], error)
	EditDomain(ctx context.Context, name string, fields api.DomainFields) (api.Domain, error)
}

// Host is what a Store or a Source also is if the work runs in a server, beside other people's.
type Host interface {
	// Reserve is called before memory is taken that grows with the file, and may refuse it.
	Reserve(bytes int) error
	// Yield is called often while a file is read, and may wait while others use the core.
	Yield(ctx context.Context) error
}

// alone is the Host of a command, which has its process to itself.
type alone struct{}

func (alone) Reserve(int) error { return nil }

func (alone) Yield(context.Context) error { return nil }

func hostOf[T any](storeOrSource T) Host {
	if host, shared := any(storeOrSource).(Host); shared {
		return host
	}
	return alone{}
}

// Source gives an export.
type Source interface {
	Export(ctx context.Context, query api.ExportQuery) (api.ExportPage, error)
	Domains(ctx context.Context) (api.List[api.Domain], error)
}

// DateOrder says how to read a date such as 03/04/2025.
type DateOrder string

// The orders of a date.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// Options say what a file does not. The zero value suits most files.
type Options struct {
	// Columns maps one of Fields to the name of its column, to its number from 1, or to "" for none.
	Columns map[string]string
	// TimeZone is that of times which name none.
	TimeZone  *time.Location
	DateOrder DateOrder
	// Encoding is a name that browsers know, such as windows-1252. Without it a file is UTF-8, or as its byte order mark says.
	Encoding string
	// Domains maps a short host of the file to a domain of ours, or to "default".
	// The host "" stands for links that name none, and for a file's only host.
	Domains map[string]string
	// Owner is the user who gets the links. Only an admin can name one.
	Owner          string
	Update, DryRun bool
	// Progress is told how much of the file each of the two passes has read, from 0 to 1.
	Progress func(pass int, done float64)
}

// Ambiguity stops an import before anything is stored.
type Ambiguity struct {
	// Line is 0 if no one row shows it.
	Line  int
	Cause string
	// Flag is what settles it: column, timezone, date-order, encoding or domain.
	Flag string
	// Example is a value for it.
	Example string
}

func (a *Ambiguity) Error() string {
	text := fmt.Sprintf("%s; settle it with --%s, as in --%[2]s %s", a.Cause, a.Flag, a.Example)
	if a.Line == 0 {
		return text
	}
	return fmt.Sprintf("line %d: %s", a.Line, text)
}

// Outcome is what became of one link of a file.
type Outcome struct {
	// Line is where its row begins. A row of Bitly's may give several links.
	Line int `json:"line"`
	// Link is as much as could be read. Its domain is ours, and empty for the default one.
	Link api.LinkData `json:"link"`
	// Root says that the row is a domain's root_url, and no link.
	Root bool `json:"root,omitempty"`
	// Outcome is one of api.ImportCreated and its like.
	Outcome string `json:"outcome"`
	// Reason says why it was rejected.
	Reason string `json:"reason,omitempty"`
	// ShortURL is given for a row that had no key, once it has one.
	ShortURL string `json:"short_url,omitempty"`

	// whole says that the row is all that there is of its link.
	whole bool
	// unread has the cells that made no sense, and raw the row if it had no cells.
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
	// Notes are sentences on what was assumed or left behind.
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

// Exported sums up an export.
type Exported struct {
	Links int `json:"links"`
	// Notes are sentences on what the format left out or simplified.
	Notes []string `json:"notes"`
}
