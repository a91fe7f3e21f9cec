package transfer

import (
	"context"
	"errors"
	"io"

	"shortring/internal/api"
)

// Fields returns the names that Options.Columns takes.
func Fields() []string { return []string{"url"} }

// Import stores the links of a file, and calls each with every outcome in order. The summary holds even with an error.
func Import(context.Context, Store, io.ReadSeeker, Options, func(Outcome) error) (Summary, error) {
	return Summary{}, errors.ErrUnsupported
}

// Export writes the links that a query picks. It sets the query's cursor and tombstones itself.
func Export(context.Context, Source, io.Writer, Format, api.ExportQuery) (Exported, error) {
	return Exported{}, errors.ErrUnsupported
}

// Rejects writes rejected rows as CSV that can be mended and imported.
type Rejects struct{}

// NewRejects writes nothing until there is a rejected row.
func NewRejects(io.Writer) *Rejects { return &Rejects{} }

// Write passes over an outcome that is no rejection.
func (*Rejects) Write(Outcome) error { return errors.ErrUnsupported }

// Flush ends the file.
func (*Rejects) Flush() error { return errors.ErrUnsupported }
