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

// Rejects writes rejected rows as CSV that can be mended and imported. Whatever file they came from,
// they have the columns of our export, with a cell that made no sense as it was typed.
type Rejects struct {
	to    *bufio.Writer
	begun bool
}

// rejectFields follow csvFields.
var rejectFields = []field{startsField, maxClicksField, optionsField}

// NewRejects writes nothing until there is a rejected row.
func NewRejects(to io.Writer) *Rejects {
	return &Rejects{to: bufio.NewWriter(to)}
}

// Write passes over an outcome that is no rejection.
func (r *Rejects) Write(o Outcome) error {
	if o.Outcome != api.ImportRejected {
		return nil
	}
	columns := slices.Concat(csvFields, rejectFields)
	if !r.begun {
		r.begun = true
		// Without a byte order mark, Excel would garble it. The flush finds a file that cannot be made.
		header := slices.Concat([]string{"\ufeffline", "reason"}, csvHeader(columns), []string{"unread_row"})
		if err := cmp.Or(writeCells(r.to, header), r.to.Flush()); err != nil {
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
	return writeCells(r.to, cells)
}

// Flush ends the file.
func (r *Rejects) Flush() error {
	return r.to.Flush()
}

// optionsOf returns as JSON what no other column holds.
func optionsOf(l api.LinkData) string {
	rest := api.LinkData{
		StateBefore: l.StateBefore, TakenDown: l.TakenDown, Swept: l.Swept, UpdatedBy: l.UpdatedBy,
		Analytics: l.Analytics, Unguessable: l.Unguessable, PasswordHash: l.PasswordHash, ShownOptions: l.ShownOptions,
	}
	rest.StartsAt, rest.MaxClicks = time.Time{}, 0
	text, _ := json.Marshal(rest) // only a time could fail, and there is none
	return strings.TrimPrefix(string(text), "{}")
}
