// Package xlsx reads the cells of a workbook, in memory that does not depend on how far the file unpacks.
//
// It opens only the list of sheets, the shared strings and the sheets that are asked for; never styles or
// drawings. A cell is given as it is stored, since what it shows of a date may lack the seconds or the order.
package xlsx

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

const (
	// maxUnpackedBytes bounds all parts of a workbook together, and so the time that it takes to read.
	maxUnpackedBytes = 256 << 20

	// maxDirectoryBytes is room for the names of several thousand parts.
	maxDirectoryBytes = 1 << 20

	maxRelationships = 10_000

	// maxNameBytes is several times what a spreadsheet allows for a sheet's name, or writes for a relationship's id.
	maxNameBytes = 256
)

var (
	errTooLarge     = fmt.Errorf("the workbook unpacks to more than %d MiB; save it as CSV, which has no limit", maxUnpackedBytes>>20)
	errTooManyParts = errors.New("it has too many parts")
)

// Hooks let the caller share its memory and its core. An error from either ends the reading.
type Hooks struct {
	// Reserve is called before memory is taken for shared strings.
	Reserve func(bytes int) error
	// Pause is called for every few kilobytes that are unpacked.
	Pause func() error
}

// Workbook is an open file. It is for one goroutine.
type Workbook struct {
	Sheets []Sheet
	// From1904 says that dates count from that year, as in old Mac workbooks.
	From1904 bool

	hooks Hooks
	// parts are known by their paths in lower case.
	parts  map[string]*zip.File
	shared sharedStrings
}

// Sheet is one of a workbook's.
type Sheet struct {
	Name string
	part *zip.File
}

// Open reads a workbook's list of sheets and its shared strings. An archive that is no workbook has no sheets.
func Open(file io.ReaderAt, size int64, hooks Hooks) (*Workbook, error) {
	directory := &boundedFile{ReaderAt: file, left: maxDirectoryBytes}
	archive, err := zip.NewReader(directory, size)
	if err != nil {
		return nil, unreadable(err)
	}
	directory.lifted = true

	book := &Workbook{hooks: hooks, parts: map[string]*zip.File{}, shared: sharedStrings{reserve: hooks.Reserve}}
	left := uint64(maxUnpackedBytes)
	for _, part := range archive.File {
		// Package zip holds a part to the size that it declares.
		if part.UncompressedSize64 > left {
			return nil, errTooLarge
		}
		left -= part.UncompressedSize64
		book.parts[partName("", part.Name)] = part
	}
	return book, book.readContents()
}

func unreadable(cause error) error {
	return fmt.Errorf("the file is a zip archive, but no xlsx workbook that can be read (%w); save it as CSV", cause)
}

// boundedFile keeps package zip from reading a huge directory, all of which it would hold.
type boundedFile struct {
	io.ReaderAt
	left   int
	lifted bool
}

func (f *boundedFile) ReadAt(into []byte, offset int64) (int, error) {
	if !f.lifted {
		f.left -= len(into)
	}
	if f.left < 0 {
		return 0, errTooManyParts
	}
	return f.ReaderAt.ReadAt(into, offset)
}

// partName returns the path that a target has, seen from a folder.
func partName(folder, target string) string {
	target = strings.ToLower(strings.ReplaceAll(target, `\`, "/"))
	if strings.HasPrefix(target, "/") {
		folder = ""
	}
	return path.Join("/", folder, target)
}

func (w *Workbook) readContents() error {
	ofPackage, err := w.readRelationships("/")
	if err != nil {
		return err
	}
	index := ofPackage.byKind["officeDocument"]
	if index == "" {
		index = "/xl/workbook.xml"
	}
	related, err := w.readRelationships(index)
	if err != nil {
		return err
	}
	if err := w.readIndex(index, related); err != nil {
		return err
	}
	shared := related.byKind["sharedStrings"]
	if shared == "" {
		shared = "/xl/sharedstrings.xml"
	}
	return w.readSharedStrings(shared)
}

// relationships are the paths of the parts that one part refers to.
type relationships struct {
	byID, byKind map[string]string
}

func (w *Workbook) readRelationships(of string) (relationships, error) {
	related := relationships{byID: map[string]string{}, byKind: map[string]string{}}
	folder, name := path.Split(of)
	count := 0
	err := w.eachElement(partName(folder, "_rels/"+name+".rels"), func(_ *scanner, start element) error {
		if start.Name.Local != "Relationship" {
			return nil
		}
		count++
		if count > maxRelationships {
			return unreadable(errTooManyParts)
		}
		id, kind, target := start.attribute("Id"), path.Base(start.attribute("Type")), partName(folder, start.attribute("Target"))
		if w.parts[target] != nil && max(len(id), len(kind), len(target)) <= maxNameBytes {
			related.byID[id], related.byKind[strings.Clone(kind)] = target, target
		}
		return nil
	})
	return related, err
}

func (w *Workbook) readIndex(index string, related relationships) error {
	listed := map[*zip.File]bool{}
	return w.eachElement(index, func(_ *scanner, start element) error {
		switch start.Name.Local {
		case "workbookPr":
			from1904 := start.attribute("date1904")
			w.From1904 = w.From1904 || from1904 == "1" || from1904 == "true"
		case "sheet":
			part := w.parts[related.byID[start.attribute("id")]]
			if part != nil && !listed[part] {
				listed[part] = true
				w.Sheets = append(w.Sheets, Sheet{Name: fmt.Sprintf("%.*s", maxNameBytes, start.attribute("name")), part: part})
			}
		}
		return nil
	})
}

func (w *Workbook) readSharedStrings(name string) error {
	err := w.eachElement(name, func(from *scanner, start element) error {
		if start.Name.Local != "si" {
			return nil
		}
		text, err := from.text("t")
		if err != nil {
			return err
		}
		return w.shared.add(text)
	})
	if err != nil {
		return err
	}
	return w.shared.seal()
}

// eachElement visits the start of each element of a part, if there is such a part.
func (w *Workbook) eachElement(name string, visit func(*scanner, element) error) error {
	part := w.parts[name]
	if part == nil {
		return nil
	}
	from, err := newScanner(part, w.hooks.Pause)
	for err == nil {
		var start element
		start, err = from.nextElement(0)
		if err == nil {
			err = visit(from, start)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
