package transfer

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"shortring/internal/api"
)

// Rejects writes rejected rows as CSV, which the user can correct and import again. Whatever format the rows came from,
// they have the columns of a CSV export. A cell that could not be parsed is written as it was typed.
type Rejects struct {
	to    *bufio.Writer
	begun bool
}

// rejectFields are the extra columns of a rejects file, which come after csvFields.
var rejectFields = []field{startsField, maxClicksField, optionsField}

// NewRejects returns a Rejects that writes to the given writer. It writes nothing until the first rejected row.
func NewRejects(to io.Writer) *Rejects {
	return &Rejects{to: bufio.NewWriter(to)}
}

// Write adds a row for an outcome that is a rejection, and ignores any other outcome.
func (r *Rejects) Write(o Outcome) error {
	if o.Outcome != api.ImportRejected {
		return nil
	}
	columns := slices.Concat(csvFields, rejectFields)
	if !r.begun {
		r.begun = true
		// Excel needs the byte order mark to read the file as UTF-8. The header is flushed at once, so that a file
		// which cannot be created is reported early.
		header := slices.Concat([]string{"\ufeffline", "reason"}, csvHeader(columns), []string{"unread_row"})
		if err := cmp.Or(api.WriteRow(r.to, header), r.to.Flush()); err != nil {
			return err
		}
	}
	if o.Root {
		o.Link.Key = rootKey
	}
	cells := []string{strconv.Itoa(o.Line), o.Reason}
	for _, f := range columns {
		cells = append(cells, cmp.Or(o.unread[f], cellOf(o.Link, f)))
	}
	cells = append(cells, o.raw)
	for i, cell := range cells {
		cells[i] = strings.ToValidUTF8(cell, "\ufffd")
	}
	return api.WriteRow(r.to, cells)
}

// Flush writes any buffered rows. Call it after the last Write.
func (r *Rejects) Flush() error {
	return r.to.Flush()
}

// optionsOf returns, as JSON, the fields of a link that have no column of their own. It returns "" if none is set.
func optionsOf(l api.LinkData) string {
	rest := api.LinkData{
		StateBefore: l.StateBefore, TakenDown: l.TakenDown, Swept: l.Swept, UpdatedBy: l.UpdatedBy,
		Analytics: l.Analytics, Unguessable: l.Unguessable, PasswordHash: l.PasswordHash, ShownOptions: l.ShownOptions,
		FurtherKeys: l.FurtherKeys,
		RowID:       l.RowID,
	}
	rest.StartsAt = time.Time{}
	rest.MaxClicks = 0
	text, _ := json.Marshal(rest) // Only a time could fail to encode, and none is set.
	return strings.TrimPrefix(string(text), "{}")
}
