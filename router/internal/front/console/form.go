package console

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/internal/transfer"
	"shortring/router/internal/service/problems"
)

// localTime is how a browser's field for a time spells one.
const localTime = "2006-01-02T15:04"

// form is what was typed, and what was wrong with it. A page that is sent again keeps both.
type form struct {
	url.Values
	problem *api.Problem
	// file is nil unless one was sent.
	file *upload
	// placed says that the page has the field that the problem is about.
	placed bool
	// posted is nil unless the form is an edit that was sent.
	posted *edit
}

func formOf(args *fasthttp.Args) *form {
	f := &form{Values: url.Values{}}
	for name, value := range args.All() {
		f.Add(string(name), string(value))
	}
	return f
}

// fail reports whether there is an error, and keeps it for the page.
func (f *form) fail(err error) bool {
	if err != nil && f.problem == nil {
		f.problem = problems.Of(err)
	}
	return err != nil
}

func (f *form) status() int {
	if f.problem == nil {
		return http.StatusOK
	}
	return f.problem.Status
}

// Problem is the error that belongs to no field of the page.
func (f *form) Problem() string {
	if f.problem == nil || f.placed {
		return ""
	}
	return sentence(f.problem.Detail)
}

// Failed reports whether there is an error.
func (f *form) Failed() bool {
	return f != nil && f.problem != nil
}

// Ticked reports whether a link was among those of a bulk action.
func (f *form) Ticked(link string) bool {
	return slices.Contains(f.Values["link"], link)
}

// Wrong reports whether the error is about one of these fields, so that what holds them can be shown open.
func (f *form) Wrong(names ...string) bool {
	return f.problem != nil && slices.Contains(names, f.problem.Field)
}

// Filled reports whether any of these fields has a value, or the error.
func (f *form) Filled(names ...string) bool {
	return f.Wrong(names...) || slices.ContainsFunc(names, func(name string) bool { return strings.Join(f.Values[name], "") != "" })
}

// field is one control with its label. Templates build it up by its methods.
type field struct {
	ID, Name, Label, Value, Error string
	Type, Note, Example           string
	Choices                       []choice
	Needed, Focused               bool
	// formFailed says that the focus belongs to an error.
	formFailed bool
}

type choice struct{ Value, Label string }

// Field returns the form's field. The error calls it by its label, and not as the API does.
func (f *form) Field(name, label string) field {
	shown := field{ID: name, Name: name, Label: label, Value: f.Get(name), Type: "text", formFailed: f.Failed()}
	if f.Wrong(name) {
		f.placed, shown.Error = true, sentence(label+otherFields.Replace(strings.TrimPrefix(f.problem.Detail, name)))
	}
	return shown
}

// otherFields rewords the errors that are about two fields at once.
var otherFields = strings.NewReplacer(
	"before expires_at", "before its expiry", "with max_clicks", "with a limit on clicks", "with password", "with a password",
	"with not_found_url", "with a URL", "with expired_url", "with a URL",
)

func (f field) As(kind string) field      { f.Type = kind; return f }
func (f field) Named(id string) field     { f.ID = id; return f }
func (f field) Hint(note string) field    { f.Note = note; return f }
func (f field) Like(example string) field { f.Example = example; return f }
func (f field) Required() field           { f.Needed = true; return f }
func (f field) Focus(focused bool) field  { f.Focused = focused && !f.formFailed; return f }
func (f field) Among(choices []choice) field {
	f.Choices = append(slices.Clip(f.Choices), choices...)
	return f
}

// Or adds choices, as values and their labels.
func (f field) Or(pairs ...string) field {
	for pair := range slices.Chunk(pairs, 2) {
		f = f.Among([]choice{{pair[0], pair[1]}})
	}
	return f
}

func choicesOf(values []string) (choices []choice) {
	for _, value := range values {
		choices = append(choices, choice{value, value})
	}
	return choices
}

// Hidden returns all fields but some, to be posted again.
func (f *form) Hidden(except ...string) (fields []field) {
	for _, name := range slices.Sorted(maps.Keys(f.Values)) {
		for i := 0; i < len(f.Values[name]) && !slices.Contains(except, name); i++ {
			fields = append(fields, field{Name: name, Value: f.Values[name][i]})
		}
	}
	return fields
}

// With returns the form's fields as the query of a path, with some of them changed.
func (f *form) With(path string, pairs ...string) string {
	var all []string
	for name := range f.Values {
		if name != "done" && !strings.HasPrefix(name, "new") {
			all = append(all, name, f.Get(name))
		}
	}
	return address(path, append(all, pairs...)...)
}

func (f *form) checked(name string) bool {
	return f.Get(name) != ""
}

// list reads items with commas between, as tags are written.
func (f *form) list(name string) (items []string) {
	for _, item := range transfer.SplitTags(f.Get(name)) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// number is 0 for an empty field.
func (f *form) number(name, typed string) int64 {
	number, err := strconv.ParseInt(cmp.Or(strings.TrimSpace(typed), "0"), 10, 64)
	if err != nil {
		f.fail(api.FieldErrorf(http.StatusBadRequest, name, "has %.40q where a whole number belongs", typed))
	}
	return number
}

// moment reads a time in the zone that the form was shown in. Any other spelling is left for the operation to judge.
func (f *form) moment(name string) string {
	for _, layout := range []string{localTime, localTime + ":05"} {
		if at, err := time.ParseInLocation(layout, f.Get(name), zoneNamed(f.Get("zone"))); err == nil {
			return at.Format(time.RFC3339)
		}
	}
	return f.Get(name)
}
