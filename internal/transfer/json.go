package transfer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"shortring/internal/api"
)

const (
	// The cache of layouts holds up to maxLayouts of them. A layout is not cached if the names of its members are
	// longer than maxLayoutBytes in total.
	maxLayouts     = 64
	maxLayoutBytes = 4 << 10

	// maxNesting limits how many wrappers may lie around a list of links.
	maxNesting = 8
)

// wrappers are the names of the members in which APIs put a page of links.
var wrappers = []string{"shortUrls", "data", "links", "items", "results"}

type object map[string]json.RawMessage

// jsonReading is one pass over a JSON file. The file may hold JSON Lines, an array of links, or several pages of an
// API's replies in a row.
type jsonReading struct {
	*reading
	layouts map[string]*layout
	// found is the number of links read. total is the number of links that the API's pages claim to exist.
	found, total int
	sawURL       bool
	// sawField records the fields for which at least one object had a member.
	sawField [fieldCount]bool
	// apiError is the message of the first object that is an API's error reply.
	apiError string
}

func (r *reading) readJSON(text io.Reader, head []byte) error {
	j := &jsonReading{reading: r, layouts: map[string]*layout{}}
	read := j.readDocuments
	if isJSONLines(head) {
		read = j.readLines
	}
	if err := read(text); err != nil {
		return err
	}
	if j.total > j.found {
		r.notes = append(r.notes,
			fmt.Sprintf("The file says that there are %d links, and holds %d. Fetch the other pages too.", j.total, j.found))
	}
	if j.apiError != "" && !j.sawURL {
		return fmt.Errorf("the file holds no links, but an API's error: %.200q; fetch it again", j.apiError)
	}
	if j.found > 0 && !j.sawURL {
		return &Ambiguity{Cause: "no member of these objects is known as the destination", Flag: "column", Example: "url=NAME"}
	}
	for f := range fieldCount {
		if name := j.chosen[f]; name != "" && j.sawField[urlField] && !j.sawField[f] {
			return &Ambiguity{
				Cause: fmt.Sprintf("none of these objects has a member %q", name), Flag: "column", Example: f.String() + "=NAME",
			}
		}
	}
	return nil
}

// isJSONLines reports whether the head of a file looks like JSON Lines. Such a file is read line by line, so that one
// invalid line does not affect the others.
func isJSONLines(head []byte) bool {
	for line := range bytes.Lines(head) {
		var members object
		trimmed := bytes.TrimSpace(line)
		if bytes.HasPrefix(trimmed, []byte("[")) || bytes.HasSuffix(trimmed, []byte("[")) {
			return false
		}
		if line[0] == '{' && json.Unmarshal(line, &members) == nil {
			return !slices.ContainsFunc(wrappers, func(name string) bool { return members[name] != nil })
		}
	}
	return false
}

func (j *jsonReading) readLines(text io.Reader) error {
	from := newLines(text)
	for line, found := from.peek(0); found; line, found = from.peek(0) {
		from.drop(1)
		if strings.TrimSpace(line) != "" {
			if err := j.link(from.taken, []byte(line)); err != nil {
				return err
			}
		}
	}
	return from.err()
}

// readDocuments reads a series of JSON values, each of which may span many lines.
func (j *jsonReading) readDocuments(text io.Reader) error {
	from := &lineTracker{from: text, line: 1}
	from.decoder = json.NewDecoder(from)
	for {
		token, err := from.decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = j.walk(from, token, 0)
		}
		if _, bad := errors.AsType[*json.SyntaxError](err); bad {
			return fmt.Errorf("line %d: the JSON from here on is not valid: %w", from.nextLine(), err)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("line %d: the file ends in the middle of its JSON", from.nextLine())
		}
		if err != nil {
			return err
		}
	}
}

// walk reads the links in a JSON value, whose first token has already been read.
func (j *jsonReading) walk(from *lineTracker, first json.Token, depth int) (err error) {
	switch {
	case depth > maxNesting:
		return fmt.Errorf("line %d: the JSON is nested too deeply for a list of links", from.advance())
	case first == json.Delim('['):
		for err == nil && from.decoder.More() {
			var raw json.RawMessage
			err = from.decoder.Decode(&raw)
			if err == nil {
				err = j.link(from.advance()-bytes.Count(raw, []byte("\n")), raw)
			}
		}
	case first == json.Delim('{'):
		err = j.walkObject(from, depth)
	default:
		return nil
	}
	if err == nil {
		_, err = from.decoder.Token()
	}
	return err
}

// walkObject reads an object. If it has a wrapper member it is a page of links, and otherwise it is a single link.
func (j *jsonReading) walkObject(from *lineTracker, depth int) error {
	line := from.advance()
	members := object{}
	size := 0
	isPage := false
	for from.decoder.More() {
		token, err := from.decoder.Token()
		if err != nil {
			return err
		}
		name, _ := token.(string)
		var raw json.RawMessage
		if slices.Contains(wrappers, name) {
			token, err = from.decoder.Token()
			if err == nil {
				isPage = true
				err = j.walk(from, token, depth+1)
			}
		} else {
			err = from.decoder.Decode(&raw)
			if err == nil {
				members[name] = raw
			}
		}
		size += len(name) + len(raw) + 1
		if err == nil && size > maxRowBytes {
			err = tooLong(line)
		}
		if err == nil && len(members) > maxRowItems {
			err = fmt.Errorf("line %d: an object %w", line, errManyItems)
		}
		from.advance()
		if err != nil {
			return err
		}
	}
	raw, err := json.Marshal(members)
	if err != nil || !isPage {
		return cmp.Or(err, j.link(line, raw))
	}
	var page struct {
		Total      int
		Pagination struct{ Total, TotalItems int }
	}
	_ = json.Unmarshal(raw, &page) // The total is used only for a note, so an error does not matter.
	j.total = max(j.total, page.Total, page.Pagination.Total, page.Pagination.TotalItems)
	return nil
}

// link turns one JSON value into a row, and passes the row on.
func (j *jsonReading) link(line int, raw []byte) error {
	j.found++
	if hasTooManyItems(raw) {
		return j.each(&row{line: line, product: unknown, raw: string(raw), err: errManyItems})
	}
	var members object
	if err := json.Unmarshal(raw, &members); err != nil {
		if _, valid := errors.AsType[*json.UnmarshalTypeError](err); valid {
			err = errors.New("it is another kind of value")
		}
		return j.each(&row{line: line, product: unknown, raw: string(raw), err: fmt.Errorf("is not a JSON object: %w", err)})
	}
	if members.isOwnExport() {
		one := &row{line: line, product: shortring, exported: &api.LinkData{}}
		if err := json.Unmarshal(raw, one.exported); err != nil {
			one.exported = nil
			one.raw = string(raw)
			one.err = fmt.Errorf("is not as shortring exports a link: %w", err)
		}
		j.sawURL = true
		return j.each(one)
	}
	members.flatten("meta", "")
	members.flatten("visitsSummary", "visitsSummary")
	names := slices.Sorted(maps.Keys(members))
	l := j.layoutOf(names)
	// A single object may lack a member that the user chose, so that is not an error here. readJSON checks that some
	// object had it.
	if len(j.chosen) > 0 {
		l.ambiguity = nil
	}
	message := members.apiError()
	if message != "" && !l.has(urlField) && !l.has(keyField) {
		j.apiError = cmp.Or(j.apiError, message)
		err := fmt.Errorf("is an API's error, %.200q, so a page of links may be missing", message)
		return j.each(&row{line: line, product: unknown, raw: string(raw), err: err})
	}
	if err := j.use(l, line); err != nil {
		return err
	}
	j.sawURL = j.sawURL || l.has(urlField)
	one := l.row(line, nil)
	for f, i := range l.indexes {
		if i >= 0 {
			one.cells[f] = textOf(members[names[i]])
			j.sawField[f] = true
		}
	}
	if l.has(tagsField) && members[names[l.indexes[tagsField]]][0] == '[' {
		one.cells[tagsField] = ""
		one.tags = listOf(members[names[l.indexes[tagsField]]])
	}
	return j.each(one)
}

// hasTooManyItems reports whether a JSON value has more than maxRowItems members and elements, and so would take too
// much memory to decode.
func hasTooManyItems(raw []byte) bool {
	if len(raw) <= maxRowItems {
		return false
	}
	shape := api.ShapeOf(raw)
	return shape.Members+shape.Elements > maxRowItems
}

// layoutOf returns the layout for an object with the given member names, from the cache if possible.
func (j *jsonReading) layoutOf(names []string) *layout {
	id := strings.Join(names, "\x00")
	if len(id) > maxLayoutBytes {
		return newLayout(names, j.chosen)
	}
	if j.layouts[id] == nil {
		if len(j.layouts) >= maxLayouts {
			clear(j.layouts)
		}
		j.layouts[id] = newLayout(names, j.chosen)
	}
	return j.layouts[id]
}

// isOwnExport reports whether an object comes from shortring's JSON Lines export, and so holds every field of its link.
// It must not match an object that somebody wrote by hand with some of the same member names.
func (o object) isOwnExport() bool {
	return o["key"] != nil && o["state"] != nil && o["short_url"] == nil &&
		(o["created_at"] != nil && o["owner"] != nil || o["long_url"] == nil && o["url"] == nil)
}

// apiError returns the message of an error reply in the form that Shlink, Kutt or Bitly sends, or "" if the object has
// none.
func (o object) apiError() string {
	for _, name := range []string{"detail", "error", "message"} {
		if o[name] != nil {
			return textOf(o[name])
		}
	}
	return ""
}

// flatten replaces the inner object called name by its members, and puts prefix before their names. It overwrites no
// existing member.
func (o object) flatten(name, prefix string) {
	var inner object
	if o[name] != nil && json.Unmarshal(o[name], &inner) == nil {
		delete(o, name)
		for member, value := range inner {
			if o[prefix+member] == nil {
				o[prefix+member] = value
			}
		}
	}
}

// textOf returns a JSON value as the text of a cell. For an object it returns the object's name, because some APIs give
// tags and domains as objects.
func textOf(raw json.RawMessage) string {
	var text string
	var named struct{ Name, FullName string }
	switch {
	case json.Unmarshal(raw, &text) == nil:
		return text
	case json.Unmarshal(raw, &named) == nil:
		return cmp.Or(named.FullName, named.Name)
	case raw[0] == '[':
		return strings.Join(listOf(raw), " ")
	}
	return string(raw)
}

func listOf(raw json.RawMessage) (texts []string) {
	var items []json.RawMessage
	_ = json.Unmarshal(raw, &items) // A value that is not an array gives no items.
	for _, item := range items {
		if item[0] != '[' {
			texts = append(texts, textOf(item))
		}
	}
	return texts
}

// lineTracker sits between a file and a JSON decoder. It keeps the bytes that the decoder has read but not yet
// consumed, in order to count lines and to limit the size of one value.
type lineTracker struct {
	from     io.Reader
	decoder  *json.Decoder
	pending  []byte
	consumed int64
	line     int
}

func (t *lineTracker) Read(into []byte) (int, error) {
	if len(t.pending) > maxRowBytes+headBytes {
		return 0, tooLong(t.line)
	}
	n, err := t.from.Read(into[:min(len(into), headBytes)])
	t.pending = append(t.pending, into[:n]...)
	return n, err
}

// advance drops the bytes that the decoder has consumed, and returns the number of the line that it has reached.
func (t *lineTracker) advance() int {
	n := t.decoder.InputOffset() - t.consumed
	t.line += bytes.Count(t.pending[:n], []byte("\n"))
	t.pending = t.pending[n:]
	t.consumed += n
	return t.line
}

// nextLine returns the number of the line on which the decoder's next token begins.
func (t *lineTracker) nextLine() int {
	line := t.advance()
	return line + bytes.Count(t.pending[:len(t.pending)-len(bytes.TrimLeft(t.pending, " \t\n"))], []byte("\n"))
}
