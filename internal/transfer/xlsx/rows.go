package xlsx

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

const (
	// maxColumns is the most columns that a sheet can have.
	maxColumns = 16_384

	// maxCellsBytes limits the total size of the cells that one sheet yields. The file's own size is no such limit,
	// because a few bytes can refer to a long shared string, or imply thousands of empty cells.
	maxCellsBytes = 4 * maxUnpackedBytes
	cellBytes     = 16
)

// Row is a row of a sheet, without the empty cells at its end.
type Row struct {
	// Number counts from 1.
	Number int
	Cells  []string
}

// Rows reads the rows of a sheet from top to bottom.
type Rows struct {
	book       *Workbook
	from       *scanner
	number     int
	totalBytes int
}

// Rows begins to read a sheet.
func (w *Workbook) Rows(sheet Sheet) (*Rows, error) {
	from, err := newScanner(sheet.part, w.hooks.Pause)
	return &Rows{book: w, from: from}, err
}

// Next returns the next row that is stored in the sheet, or io.EOF after the last. Empty rows are often not stored.
func (r *Rows) Next() (Row, error) {
	for {
		start, err := r.from.nextElement(0)
		if err != nil {
			return Row{}, err
		}
		if start.Name.Local != "row" {
			continue
		}
		stated, _ := strconv.ParseInt(start.attribute("r"), 10, 32) // A row need not state its number.
		r.number = max(r.number+1, int(stated))
		cells, err := r.readCells()
		if err != nil {
			return Row{}, fmt.Errorf("line %d: %w", r.number, err)
		}
		return Row{Number: r.number, Cells: cells}, nil
	}
}

func (r *Rows) readCells() ([]string, error) {
	var cells []string
	depth := r.from.depth
	var column, size int
	for {
		start, err := r.from.nextElement(depth)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if start.Name.Local != "c" {
			continue
		}
		column = columnOf(start.attribute("r"), column+1)
		if column > maxColumns {
			return nil, fmt.Errorf("a row has more than %d columns", maxColumns)
		}
		value, err := r.readValue(start.attribute("t"))
		if err != nil {
			return nil, err
		}
		size += len(value)
		if size > maxTextBytes {
			return nil, errLongText
		}
		if value != "" {
			cells = append(cells, make([]string, max(0, column-len(cells)))...)
			cells[column-1] = value
		}
	}
	r.totalBytes += size + cellBytes*len(cells)
	if r.totalBytes > maxCellsBytes {
		return nil, errTooLarge
	}
	return cells, nil
}

// columnOf returns the column number, counting from 1, of a cell reference such as AB12. It returns next if the
// reference names no column.
func columnOf(reference string, next int) int {
	column := 0
	for _, letter := range strings.ToUpper(reference) {
		if letter >= 'A' && letter <= 'Z' && column <= maxColumns {
			column = column*26 + int(letter-'A') + 1
		}
	}
	if column == 0 {
		return next
	}
	return column
}

// readValue returns the text of the cell that has just begun. kind is the cell's type attribute, in which "s" means a
// shared string.
func (r *Rows) readValue(kind string) (string, error) {
	if kind == "inlineStr" {
		return r.from.text("t")
	}
	value, err := r.from.text("v")
	if err != nil || kind != "s" || value == "" {
		return value, err
	}
	index, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil || index < 0 || index >= r.book.shared.count {
		return "", fmt.Errorf("a cell refers to the shared string %.20q, which the workbook lacks", value)
	}
	if err := r.book.hooks.Pause(); err != nil {
		return "", err
	}
	return r.book.shared.get(index)
}
