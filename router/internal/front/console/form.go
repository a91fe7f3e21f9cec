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

// localTime is the layout of the value of an HTML input of type datetime-local.
const localTime = "2006-01-02T15:04"

// form holds the values that a user sent, and the first error about them. A page that shows a refused form shows both.
type form struct {
	url.Values
	problem *api.Problem
	// file is the uploaded file, or nil if there is none.
	file *upload
	// placed is true once the template has shown the problem beside its field, or beside the conflicts of an edit.
	placed bool
	// posted is nil unless the form is a submitted edit form.
	posted *edit
}

func formOf(args *fasthttp.Args) *form {
	f := &form{Values: url.Values{}}
	for name, value := range args.All() {
		f.Add(string(name), string(value))
	}
	return f
}

// fail reports whether err is not nil. It stores the form's first error, for the page to show.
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

// Problem returns the text of the form's error, unless the page shows that error beside a field.
func (f *form) Problem() string {
	if f.problem == nil || f.placed {
		return ""
	}
	return sentence(f.problem.Detail)
}

// Failed reports whether the form has an error. The form may be nil.
func (f *form) Failed() bool {
	return f != nil && f.problem != nil
}

// Ticked reports whether the link was selected for a bulk action.
func (f *form) Ticked(link string) bool {
	return slices.Contains(f.Values["link"], link)
}

// Wrong reports whether the form's error is about one of these fields. Templates use it to expand the section that
// holds the field.
func (f *form) Wrong(names ...string) bool {
	return f.problem != nil && slices.Contains(names, f.problem.Field)
}

// Filled reports whether any of these fields has a value, or is the subject of the form's error.
func (f *form) Filled(names ...string) bool {
	return f.Wrong(names...) || slices.ContainsFunc(names, func(name string) bool { return strings.Join(f.Values[name], "") != "" })
}

// field is one form control with its label. Templates configure it by chaining its methods.
type field struct {
	ID, Name, Label, Value, Error string
	Type, Note, Example           string
	Choices                       []choice
	// Completion is "tag" or "tags" if the script offers the names of tags for the control, and otherwise empty.
	Completion      string
	Needed, Focused bool
	// formFailed is true if the form has an error. The error then gets the focus, so Focus has no effect.
	formFailed bool
}

type choice struct{ Value, Label string }

// Field returns the control with this name, with its value and any error about it. The error's text names the field by
// its label instead of its name in the API.
func (f *form) Field(name, label string) field {
	shown := field{ID: name, Name: name, Label: label, Value: f.Get(name), Type: "text", formFailed: f.Failed()}
	if f.Wrong(name) {
		f.placed = true
		shown.Error = sentence(label + otherFields.Replace(strings.TrimPrefix(f.problem.Detail, name)))
	}
	return shown
}

// otherFields replaces the API's name of the second field, in errors that are about two fields.
var otherFields = strings.NewReplacer(
	"before expires_at", "before its expiry", "with max_clicks", "with a limit on clicks", "with password", "with a password",
	"with confirm", "with a button before the redirect", "before created_to", "no later than “Made until”",
	"with not_found_url", "with a URL", "with expired_url", "with a URL",
)

// As sets the type of the control.
func (f field) As(kind string) field {
	f.Type = kind
	return f
}

// AsDate makes the control one for a date. A URL may hold a time instead, which such a control would drop, so any other
// value stays in a control for text.
func (f field) AsDate() field {
	if _, err := time.Parse(time.DateOnly, f.Value); err != nil && f.Value != "" {
		return f
	}
	return f.As("date")
}

// Completes has the script offer the names of tags. The control holds one "tag", or a list of "tags".
func (f field) Completes(what string) field {
	f.Completion = what
	return f
}

// Named sets the control's id, for a page on which two controls have the same name.
func (f field) Named(id string) field {
	f.ID = id
	return f
}

// Hint sets the note that is shown under the control.
func (f field) Hint(note string) field {
	f.Note = note
	return f
}

// Like sets the control's placeholder.
func (f field) Like(example string) field {
	f.Example = example
	return f
}

// Required marks the control as one that must be filled in.
func (f field) Required() field {
	f.Needed = true
	return f
}

// Focus gives the control the focus if focused is true and the form has no error.
func (f field) Focus(focused bool) field {
	f.Focused = focused && !f.formFailed
	return f
}

// Among adds choices to the field, which makes it a drop-down list.
func (f field) Among(choices []choice) field {
	f.Choices = append(slices.Clip(f.Choices), choices...)
	return f
}

// Or adds choices to the field. The arguments are pairs of a value and its label.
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

// Hidden returns all fields except the named ones, so that a page can send them again as hidden inputs.
func (f *form) Hidden(except ...string) (fields []field) {
	for _, name := range slices.Sorted(maps.Keys(f.Values)) {
		for i := 0; i < len(f.Values[name]) && !slices.Contains(except, name); i++ {
			fields = append(fields, field{Name: name, Value: f.Values[name][i]})
		}
	}
	return fields
}

// With returns the path with the form's fields as its query. The pairs of names and values override fields. The field
// "done" and the fields that begin with "new" are left out.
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

// list returns the non-empty items of a comma-separated field. It splits the field by the rules for tags.
func (f *form) list(name string) (items []string) {
	for _, item := range transfer.SplitTags(f.Get(name)) {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// number parses the text typed in the named field as an integer. Empty text gives 0, and invalid text sets the form's
// error.
func (f *form) number(name, typed string) int64 {
	number, err := strconv.ParseInt(cmp.Or(strings.TrimSpace(typed), "0"), 10, 64)
	if err != nil {
		f.fail(api.FieldErrorf(http.StatusBadRequest, name, "has %.40q where a whole number belongs", typed))
	}
	return number
}

// timestamp converts a local time in the named field to RFC 3339, using the zone in which the form was shown. A value
// in any other format is returned unchanged, for the operation to validate.
func (f *form) timestamp(name string) string {
	for _, layout := range []string{localTime, localTime + ":05"} {
		if at, err := time.ParseInLocation(layout, f.Get(name), zoneNamed(f.Get("zone"))); err == nil {
			return at.Format(time.RFC3339)
		}
	}
	return f.Get(name)
}
