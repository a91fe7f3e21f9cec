package transfer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/xuri/excelize/v2"
)

// A workbook is held in memory, so it has limits that other files do not.
const (
	maxWorkbookBytes = 32 << 20
	maxUnpackedBytes = 256 << 20
)

// days1904 is how much later the calendar of old Mac workbooks begins.
const days1904 = 1462

// readWorkbook reads the first sheet that has a column of URLs.
func (r *reading) readWorkbook(file io.Reader) error {
	packed, err := io.ReadAll(io.LimitReader(file, maxWorkbookBytes+1))
	if err != nil {
		return err
	}
	if len(packed) > maxWorkbookBytes {
		return errors.New("the workbook is larger than 32 MiB; save it as CSV, which has no limit")
	}
	book, err := excelize.OpenReader(bytes.NewReader(packed), excelize.Options{UnzipSizeLimit: maxUnpackedBytes})
	if err != nil {
		return fmt.Errorf("the file is a zip archive, but no xlsx workbook that can be read (%w); save it as CSV", err)
	}
	defer book.Close() //nolint:errcheck // only read
	var usable []string
	sheets := book.GetSheetList()
	for _, name := range sheets {
		err := withSheet(book, name, func(next records) error {
			top, err := topOf(next)
			if findHeader(top, r.chosen).usable() {
				usable = append(usable, name)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	if len(usable) > 1 {
		r.notes = append(r.notes, fmt.Sprintf("Only the sheet %q was read. Save each of %q as a file of its own.", usable[0], usable[1:]))
	}
	if usable = append(usable, sheets...); len(usable) == 0 {
		return errors.New("the file is a zip archive, but has no sheet of an xlsx workbook; unpack it, or save it as CSV")
	}
	if properties, err := book.GetWorkbookProps(); err == nil && properties.Date1904 != nil && *properties.Date1904 {
		r.each = withDatesFrom1904(r.each)
	}
	return withSheet(book, usable[0], r.readTable)
}

func withSheet(book *excelize.File, name string, read func(records) error) error {
	rows, err := book.Rows(name)
	if err != nil {
		return fmt.Errorf("read the sheet %q: %w", name, err)
	}
	line := 0
	return errors.Join(read(func() (record, error) {
		if !rows.Next() {
			return record{}, rows.Error()
		}
		line++
		// As they are stored: what a cell shows of a date may lack its seconds, or its order.
		cells, err := rows.Columns(excelize.Options{RawCellValue: true})
		return record{line: line, cells: cells}, err
	}), rows.Close())
}

func withDatesFrom1904(each func(*row) error) func(*row) error {
	return func(one *row) error {
		for _, f := range []field{createdField, expiresField, startsField, updatedField} {
			if days, err := strconv.ParseFloat(one.cells[f], 64); err == nil && serialDate.MatchString(one.cells[f]) {
				one.cells[f] = strconv.FormatFloat(days+days1904, 'f', -1, 64)
			}
		}
		return each(one)
	}
}
