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
	// So many layouts are remembered, if their names are no longer than that.
	maxLayouts     = 64
	maxLayoutBytes = 4 << 10

	maxNesting = 8
)

// wrappers are the members in which APIs put a page of links.
var wrappers = []string{"shortUrls", "data", "links", "items", "results"}

type object map[string]json.RawMessage

// jsonReading reads JSON Lines, an array of links, or pages of an API one after another.
type jsonReading struct {
	*reading
	layouts map[string]*layout
	// found is how many links there were, and total how many the pages say that there are.
	found, total int
	sawURL       bool
	// sawField has the fields that any object had a member for.
	sawField [fieldCount]bool
	// refusal is what the first object that is an API's error says.
	refusal string
}

func (r *reading) readJSON(text io.Reader, head []byte) error {
	j := &jsonReading{reading: r, layouts: map[string]*layout{}}
	read := j.readDocuments
	if hasLinkLine(head) {
		read = j.readLines
	}
	if err := read(text); err != nil {
		return err
	}
	if j.total > j.found {
		r.notes = append(r.notes, fmt.Sprintf("The file says that there are %d links, and holds %d. Fetch the other pages too.", j.total, j.found))
	}
	if j.refusal != "" && !j.sawURL {
		return fmt.Errorf("the file holds no links, but an API's error: %.200q; fetch it again", j.refusal)
	}
	if j.found > 0 && !j.sawURL {
		return &Ambiguity{Cause: "no member of these objects is known as the destination", Flag: "column", Example: "url=NAME"}
	}
	for f := range fieldCount {
		if name := j.chosen[f]; name != "" && j.sawField[urlField] && !j.sawField[f] {
			return &Ambiguity{Cause: fmt.Sprintf("none of these objects has a member %q", name), Flag: "column", Example: f.String() + "=NAME"}
		}
	}
	return nil
}

// hasLinkLine reports whether the text is JSON Lines, where a bad line need cost no other.
func hasLinkLine(head []byte) bool {
	for line := range bytes.Lines(head) {
		var members object
		if trimmed := bytes.TrimSpace(line); bytes.HasPrefix(trimmed, []byte("[")) || bytes.HasSuffix(trimmed, []byte("[")) {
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
		if from.drop(1); strings.TrimSpace(line) != "" {
			if err := j.link(from.taken, []byte(line)); err != nil {
				return err
			}
		}
	}
	return from.err()
}

func (j *jsonReading) readDocuments(text io.Reader) error {
	from := &window{from: text, line: 1}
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

// walk reads the value that begins with a token.
func (j *jsonReading) walk(from *window, first json.Token, depth int) (err error) {
	switch {
	case depth > maxNesting:
		return fmt.Errorf("line %d: the JSON is nested too deeply for a list of links", from.advance())
	case first == json.Delim('['):
		for err == nil && from.decoder.More() {
			var raw json.RawMessage
			if err = from.decoder.Decode(&raw); err == nil {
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

// walkObject reads a page, or else a link that is spread over several lines.
func (j *jsonReading) walkObject(from *window, depth int) error {
	line, members, size, isPage := from.advance(), object{}, 0, false
	for from.decoder.More() {
		token, err := from.decoder.Token()
		if err != nil {
			return err
		}
		name, _ := token.(string)
		var raw json.RawMessage
		if slices.Contains(wrappers, name) {
			if token, err = from.decoder.Token(); err == nil {
				isPage, err = true, j.walk(from, token, depth+1)
			}
		} else if err = from.decoder.Decode(&raw); err == nil {
			members[name] = raw
		}
		if size += len(name) + len(raw) + 1; err == nil && size > maxRowBytes {
			err = tooLong(line)
		}
		if err == nil && len(members) > maxRowItems {
			err = fmt.Errorf("line %d: an object %w", line, errManyItems)
		}
		if from.advance(); err != nil {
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
	_ = json.Unmarshal(raw, &page) // only for a note
	j.total = max(j.total, page.Total, page.Pagination.Total, page.Pagination.TotalItems)
	return nil
}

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
	if members.isOurs() {
		one := &row{line: line, product: shortring, whole: &api.LinkData{}}
		if err := json.Unmarshal(raw, one.whole); err != nil {
			one.whole, one.raw, one.err = nil, string(raw), fmt.Errorf("is not as shortring exports a link: %w", err)
		}
		j.sawURL = true
		return j.each(one)
	}
	members.lift("meta", "")
	members.lift("visitsSummary", "visitsSummary")
	names := slices.Sorted(maps.Keys(members))
	l := j.layoutOf(names)
	// Any object may lack a member that was named by hand.
	if len(j.chosen) > 0 {
		l.doubt = nil
	}
	if refusal := members.refusal(); refusal != "" && !l.has(urlField) && !l.has(keyField) {
		j.refusal = cmp.Or(j.refusal, refusal)
		return j.each(&row{line: line, product: unknown, raw: string(raw), err: fmt.Errorf("is an API's error, %.200q, so a page of links may be missing", refusal)})
	}
	if err := j.use(l, line); err != nil {
		return err
	}
	j.sawURL = j.sawURL || l.has(urlField)
	one := l.row(line, nil)
	for f, i := range l.places {
		if i >= 0 {
			one.cells[f], j.sawField[f] = textOf(members[names[i]]), true
		}
	}
	if l.has(tagsField) && members[names[l.places[tagsField]]][0] == '[' {
		one.cells[tagsField], one.tags = "", listOf(members[names[l.places[tagsField]]])
	}
	return j.each(one)
}

// hasTooManyItems reports whether a JSON object must not be decoded.
func hasTooManyItems(raw []byte) bool {
	if len(raw) <= maxRowItems {
		return false
	}
	shape := api.ShapeOf(raw)
	return shape.Members+shape.Elements > maxRowItems
}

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

// isOurs tells a line of our export, which is the whole of its link, from one that somebody wrote with the same names.
func (o object) isOurs() bool {
	return o["key"] != nil && o["state"] != nil && o["short_url"] == nil &&
		(o["created_at"] != nil && o["owner"] != nil || o["long_url"] == nil && o["url"] == nil)
}

// refusal returns the message of an error as Shlink, Kutt or Bitly sends it.
func (o object) refusal() string {
	for _, name := range []string{"detail", "error", "message"} {
		if o[name] != nil {
			return textOf(o[name])
		}
	}
	return ""
}

// lift puts the members of an inner object beside the others.
func (o object) lift(name, prefix string) {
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

// textOf returns a value as a cell would have it. An object stands for its name, as tags and domains do in some APIs.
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
	_ = json.Unmarshal(raw, &items) // what is no list has no items
	for _, item := range items {
		if item[0] != '[' {
			texts = append(texts, textOf(item))
		}
	}
	return texts
}

// window keeps what a decoder has read but not passed, to count lines and to bound a value.
type window struct {
	from    io.Reader
	decoder *json.Decoder
	pending []byte
	passed  int64
	line    int
}

func (w *window) Read(into []byte) (int, error) {
	if len(w.pending) > maxRowBytes+headBytes {
		return 0, tooLong(w.line)
	}
	n, err := w.from.Read(into[:min(len(into), headBytes)])
	w.pending = append(w.pending, into[:n]...)
	return n, err
}

// advance returns the line that the decoder has come to.
func (w *window) advance() int {
	n := w.decoder.InputOffset() - w.passed
	w.line += bytes.Count(w.pending[:n], []byte("\n"))
	w.pending, w.passed = w.pending[n:], w.passed+n
	return w.line
}

// nextLine returns the line of what the decoder would read next.
func (w *window) nextLine() int {
	line := w.advance()
	return line + bytes.Count(w.pending[:len(w.pending)-len(bytes.TrimLeft(w.pending, " \t\n"))], []byte("\n"))
}
