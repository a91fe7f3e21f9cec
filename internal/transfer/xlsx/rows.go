package xlsx

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

const (
	// maxColumns is the width of a sheet.
	maxColumns = 16_384

	// maxCellsBytes bounds all cells of a sheet as they are given out. A few bytes
	// of a sheet can stand for a long shared string, or for thousands of empty cells.
	maxCellsBytes = 4 * maxUnpackedBytes
	cellBytes     = 16
)

// Row is a row of a sheet, without the empty cells at its end.
type Row struct {
	// Number counts from 1.
	Number int
	Cells  []string
}

// Rows reads a sheet from the top.
type Rows struct {
	book   *Workbook
	from   *scanner
	number int
	given  int
}

// Rows begins to read a sheet.
func (w *Workbook) Rows(sheet Sheet) (*Rows, error) {
	from, err := newScanner(sheet.part, w.hooks.Pause)
	return &Rows{book: w, from: from}, err
}

// Next returns the next row that the sheet has stored, or io.EOF after the last.
func (r *Rows) Next() (Row, error) {
	for {
		start, err := r.from.nextElement(0)
		if err != nil {
			return Row{}, err
		}
		if start.Name.Local != "row" {
			continue
		}
		stated, _ := strconv.ParseInt(start.attribute("r"), 10, 32) // a row need not state its number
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
	depth, column, size := r.from.depth, 0, 0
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
	r.given += size + cellBytes*len(cells)
	if r.given > maxCellsBytes {
		return nil, errTooLarge
	}
	return cells, nil
}

// columnOf returns the column of a reference such as AB12, from 1. A cell that has none is in the next column.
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
