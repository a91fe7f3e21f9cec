// Package xlsx reads the cells of an xlsx workbook. Its memory use does not depend on how large the file is when
// unpacked.
//
// A workbook is a zip archive, whose files are called parts. The package opens only the list of sheets, the shared
// strings and the sheets that are asked for. It never opens styles or drawings. Cells are returned as they are stored
// and not as they are displayed, because a displayed date may lack its seconds, or leave the order of day and month
// unclear.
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
	// maxUnpackedBytes limits the unpacked size of all parts together, and thereby the time that reading takes.
	maxUnpackedBytes = 256 << 20

	// maxDirectoryBytes limits the archive's directory. It leaves room for the names of several thousand parts.
	maxDirectoryBytes = 1 << 20

	maxRelationships = 10_000

	// maxNameBytes limits a sheet's name, and the id, type and target of a relationship. It is several times what
	// spreadsheets allow for a name or write for an id.
	maxNameBytes = 256
)

var (
	errTooLarge     = fmt.Errorf("the workbook unpacks to more than %d MiB; save it as CSV, which has no limit", maxUnpackedBytes>>20)
	errTooManyParts = errors.New("it has too many parts")
)

// Hooks let the caller limit the memory and CPU that reading uses. An error from either hook stops the reading.
type Hooks struct {
	// Reserve is called before memory is kept for shared strings.
	Reserve func(bytes int) error
	// Pause is called for every few kilobytes that are unpacked.
	Pause func() error
}

// Workbook is an open xlsx file. It is not safe for concurrent use.
type Workbook struct {
	Sheets []Sheet
	// From1904 is true if serial dates count from 1904, as they do in old Mac workbooks.
	From1904 bool

	hooks Hooks
	// parts holds the archive's files by their paths in lower case.
	parts  map[string]*zip.File
	shared sharedStrings
}

// Sheet is one sheet of a workbook.
type Sheet struct {
	Name string
	part *zip.File
}

// Open reads a workbook's list of sheets and its shared strings. For a zip archive that is not a workbook, it returns a
// Workbook with no sheets.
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
		// The declared size can be trusted, because package zip fails if a part turns out to be larger.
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

// boundedFile limits how many bytes can be read from a file, until lifted is set. It keeps package zip from reading a
// huge directory, all of which it would hold in memory.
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

// partName resolves a target relative to a folder, and returns its absolute path in lower case.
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

// relationships holds the paths of the parts that one part refers to, by the id and by the type of the reference.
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
		id := start.attribute("Id")
		kind := path.Base(start.attribute("Type"))
		target := partName(folder, start.attribute("Target"))
		if w.parts[target] != nil && max(len(id), len(kind), len(target)) <= maxNameBytes {
			related.byID[id] = target
			related.byKind[strings.Clone(kind)] = target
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

// eachElement calls visit at the start of each element of a part. It does nothing if there is no such part.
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
