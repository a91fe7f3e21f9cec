package transfer

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// field is something that a column can hold.
type field int

const (
	urlField field = iota
	keyField
	shortField
	customField
	domainField
	titleField
	tagsField
	createdField
	expiresField
	startsField
	clicksField
	maxClicksField
	stateField
	passwordField
	bannedField
	queryField
	rulesField
	// Those from here on are known by name only in our own files.
	ownerField
	updatedField
	optionsField
	fieldCount
)

// fields has each field's name, and then the plain names of its columns, the likeliest first.
var fields = [fieldCount][]string{
	urlField: strings.Fields("url longurl destinationurl destination targeturl target originalurl longlink long " +
		"destinationlink originallink redirecturl redirectto fullurl newurl to"),
	keyField:       strings.Fields("key key shortcode slashtag keyword alias customalias slug customslug backhalf short shortkey"),
	shortField:     strings.Fields("short_url shorturl shortlink bitlink shortenedurl shortenedlink"),
	customField:    strings.Fields("custom_url customlink custombitlink customlinks custombitlinks customurl"),
	domainField:    strings.Fields("domain domain shortdomain"),
	titleField:     strings.Fields("title title linktitle name description"),
	tagsField:      strings.Fields("tags tags tag labels"),
	createdField:   strings.Fields("created_at createdat datecreated created createdon createddate creationdate createdtime timestamp date"),
	expiresField:   strings.Fields("expires_at expiresat expires expiry expirydate expiration expirationdate expirationat expiredat expireson expirein validuntil"),
	startsField:    strings.Fields("starts_at startsat validsince validfrom"),
	clicksField:    strings.Fields("clicks clicks totalclicks engagements totalengagements visitssummarytotal visits visitscount visitcount hits clickcount"),
	maxClicksField: strings.Fields("max_clicks maxclicks maxvisits"),
	stateField:     strings.Fields("state state status"),
	passwordField:  strings.Fields("password_protected passwordprotected password"),
	bannedField:    strings.Fields("disabled banned disabled"),
	queryField:     strings.Fields("forward_query forwardquery"),
	rulesField:     strings.Fields("has_rules hasredirectrules"),
	ownerField:     strings.Fields("owner owner"),
	updatedField:   strings.Fields("updated_at updatedat"),
	optionsField:   strings.Fields("options options"),
}

// These names mean a field only where no better column does.
var (
	vagueLinks = []string{"url", "link", "urls", "links"}
	vagueKeys  = []string{"address", "code", "path", "source", "sourceurl", "oldurl", "from"}
)

func (f field) String() string {
	return fields[f][0]
}

// Fields returns the names that Options.Columns takes.
func Fields() (names []string) {
	for f := range fieldCount {
		names = append(names, f.String())
	}
	return names
}

// plain returns a column's name as it is compared: its letters and digits, in lower case.
func plain(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// product is a program that writes files of links, and its habits.
type product struct {
	name string
	// marks are columns that its files have.
	marks string
	// spare are its columns that mean nothing here. Any other that is not read gets a note, since somebody added it.
	spare string
	// utc says that its times are UTC where they name no zone.
	utc bool
	// tagSeparators are empty where the tags are a line of CSV.
	tagSeparators string
	// guardsCells says that an apostrophe goes before what would be a formula.
	guardsCells bool
}

var (
	shortring = &product{name: "shortring", marks: "key domain longurl state", spare: "line reason unreadrow", utc: true, guardsCells: true}
	golink    = &product{name: "golink", marks: "short long lastedit", spare: "lastedit owner", utc: true}
	yourls    = &product{name: "yourls", marks: "keyword url timestamp ip", spare: "ip", utc: true}
	unknown   = &product{tagSeparators: ",;|", guardsCells: true}
	products  = []*product{
		shortring, golink, yourls,
		{name: "yourls", marks: "source target hits", utc: true},
		{name: "bitly", marks: "customlink destinationurl", utc: true},
		{name: "bitly", marks: "bitlink", utc: true},
		{name: "rebrandly", marks: "id createdat shorturl destination", spare: "id", utc: true},
		{name: "dub", marks: "shortlink destinationurl createdat", spare: "linkid updatedat archived", utc: true, tagSeparators: ",", guardsCells: true},
		{name: "shlink", marks: "shortcode shorturl longurl", spare: "crawlable visitscount visitssummarybots visitssummarynonbots", tagSeparators: "|"},
		{name: "shlink", marks: "createdat shorturl longurl visits", tagSeparators: ","},
		{name: "kutt", marks: "address target visitcount", spare: "id updatedat", utc: true},
	}
)

// chosenColumns are Options.Columns, by field.
type chosenColumns map[field]string

func parseColumns(typed map[string]string) (chosenColumns, error) {
	chosen := chosenColumns{}
	for name, column := range typed {
		f := slices.IndexFunc(fields[:], func(names []string) bool {
			return plain(names[0]) == plain(name) || slices.Contains(names, plain(name))
		})
		if f < 0 {
			return nil, fmt.Errorf("%q is no field that a column can hold; these are: %s", name, strings.Join(Fields(), ", "))
		}
		chosen[field(f)] = strings.TrimSpace(column)
	}
	return chosen, nil
}

// layout says which column holds what.
type layout struct {
	product *product
	names   []string
	// places has -1 for a field with no column.
	places [fieldCount]int
	// known is how many of the names are understood.
	known int
	// doubt is why these columns cannot be read without help.
	doubt *Ambiguity
	// noted says that the columns which are not read have been named.
	noted bool
}

func newLayout(names []string, chosen chosenColumns) *layout {
	l := &layout{product: unknown, names: names}
	free := make([]string, len(names))
	for i, name := range names {
		free[i] = plain(name)
	}
	for _, p := range products {
		if !slices.ContainsFunc(strings.Fields(p.marks), func(mark string) bool { return !slices.Contains(free, mark) }) {
			l.product = p
			break
		}
	}
	for f := range l.places {
		l.places[f] = -1
	}
	l.takeChosen(chosen, free)
	take := func(f field, wanted []string) {
		if _, isChosen := chosen[f]; isChosen || l.has(f) {
			return
		}
		for _, name := range wanted {
			if i := slices.Index(free, name); i >= 0 {
				l.places[f], free[i], l.known = i, "", l.known+1
				rival := slices.IndexFunc(free, func(other string) bool { return other == name || f == urlField && slices.Contains(wanted, other) })
				if rival >= 0 && (f != urlField || free[rival] == name || !slices.Contains(vagueLinks, name)) {
					l.doubt = &Ambiguity{
						Cause: fmt.Sprintf("columns %d (%q) and %d (%q) could both be the %s", i+1, names[i], rival+1, names[rival], f),
						Flag:  "column", Example: fmt.Sprintf("%s=%d", f, i+1),
					}
				}
				return
			}
		}
	}
	for f := range fieldCount {
		if f < ownerField || l.product == shortring {
			take(f, fields[f][1:])
		}
	}
	if take(urlField, vagueLinks); !l.has(keyField) && !l.has(shortField) || l.product.name == "kutt" {
		take(shortField, vagueLinks)
		if !l.has(shortField) || l.product.name == "kutt" {
			take(keyField, l.keyNames())
		}
	}
	return l
}

// keyNames has "source" and its like mean a key only opposite a target: beside "url" it is where a link was posted.
func (l *layout) keyNames() []string {
	if l.has(urlField) && l.places[urlField] < len(l.names) && slices.Contains(vagueLinks, plain(l.names[l.places[urlField]])) {
		return []string{"code", "path"}
	}
	return vagueKeys
}

func (l *layout) takeChosen(chosen chosenColumns, free []string) {
	for _, f := range slices.Sorted(maps.Keys(chosen)) {
		column := chosen[f]
		i := slices.IndexFunc(l.names, func(name string) bool {
			return strings.TrimSpace(name) == column || plain(column) != "" && plain(name) == plain(column)
		})
		switch number, err := strconv.Atoi(column); {
		case column == "":
		case i >= 0:
			l.places[f], free[i], l.known = i, "", l.known+1
		case err == nil && number >= 1 && number <= len(free):
			l.places[f], free[number-1] = number-1, ""
		default:
			l.doubt = &Ambiguity{Cause: fmt.Sprintf("there is no column %q among %s", column, quotedList(l.names[:min(maxUnread, len(l.names))], 40)), Flag: "column", Example: f.String() + "=NAME"}
		}
	}
}

func (l *layout) has(f field) bool {
	return l.places[f] >= 0
}

// unread returns the names of the columns that hold no field, and are not the product's own.
func (l *layout) unread() (names []string) {
	for i, name := range l.names {
		if name = strings.TrimSpace(name); name != "" && !slices.Contains(l.places[:], i) && !slices.Contains(strings.Fields(l.product.spare), plain(name)) {
			names = append(names, name)
		}
	}
	return names
}

// row puts cells in their fields.
func (l *layout) row(line int, cells []string) *row {
	r := &row{line: line, product: l.product}
	for f, i := range l.places {
		if i >= 0 && i < len(cells) {
			r.cells[f] = cells[i]
		}
	}
	return r
}
