package console

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"shortring/internal/api"
	"shortring/router/internal/service/revision"
)

// An edit form carries, in its hidden field "shown", a fingerprint of the value that each field was shown with.
// That tells what the person changed, and what someone else has changed since. Fingerprints stand in
// for the values, so that a long URL or a whole page is not sent twice.
//
// This holds only while the hidden field and the visible ones come from the same page. After Back, a browser
// may load the page again and refill it with old values, so every form that posts has autocomplete="off".

// editField is one value that an edit form can change. Conflicts between two users are detected for each editField.
type editField struct {
	name, label string
	// controls are the names of the field's form controls. It is nil if there is only one, which has the field's name.
	controls []string
	// format returns the field's value as text. It is nil if the text is simply the value of the field's control.
	format func(url.Values) string
	// empty is the text that the page shows for an empty value.
	empty string
	// secret is true for a field such as a password. Its controls are always shown blank, and its text is only a marker
	// that stands for the value.
	secret bool
}

func (f editField) controlNames() []string {
	if f.controls == nil {
		return []string{f.name}
	}
	return f.controls
}

func (f editField) text(values url.Values) string {
	if f.format != nil {
		return f.format(values)
	}
	return browserNormalizer.Replace(values.Get(f.name))
}

// browserNormalizer normalizes line endings and NUL characters. A browser alters these even in text that nobody has
// edited, which must not count as a change.
var browserNormalizer = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "\uFFFD")

func (f editField) fingerprint(values url.Values) string {
	sum := sha256.Sum256([]byte(f.text(values)))
	return fmt.Sprintf("%.8x", sum)
}

// describe returns the field's value as the list of conflicts shows it.
func (f editField) describe(values url.Values) string {
	text := f.text(values)
	if f.secret && text != "" {
		return "(a new one)"
	}
	return cmp.Or(text, f.empty, "(empty)")
}

// edit is an edit form that has been posted.
type edit struct {
	fields []editField
	typed  *form
	// shown maps each field's name to the fingerprint of the value that it was shown with. It is nil if the form has no
	// fingerprints, and such a form sets all its fields.
	shown map[string]string
	// outdated is used only for a form without fingerprints. It is true if the stored values have changed since the
	// form was shown.
	outdated bool
	// conflicts are the conflicts that prevented the save.
	conflicts []conflict
}

// conflict is a field to which this person and someone else have given different values.
type conflict struct {
	Name, Label, Mine, Theirs string
	// Typed is the fingerprint of the value in the field's control, and seen is the fingerprint of Theirs.
	Typed, seen string
}

// Long reports whether the other person's value needs a box of its own.
func (c conflict) Long() bool {
	const mostInline = 300
	return utf8.RuneCountInString(c.Theirs) > mostInline
}

var errConflict = api.Errorf(http.StatusConflict,
	"nothing is saved yet, because someone else changed the same thing while you were editing; choose what to keep")

// beginEdit marks the form as a submitted edit of these fields, and parses its fingerprints.
func (f *form) beginEdit(fields []editField) *edit {
	f.posted = &edit{fields: fields, typed: f}
	if f.Has("shown") {
		f.posted.shown = map[string]string{}
		for pair := range strings.FieldsSeq(f.Get("shown")) {
			name, fingerprint, _ := strings.Cut(pair, ".")
			f.posted.shown[name] = fingerprint
		}
	}
	return f.posted
}

// touched reports whether the person changed a field, and has not since chosen someone else's value for it.
func (e *edit) touched(field editField) bool {
	switch {
	case e.keepsTheirs(field):
		return false
	case field.secret:
		return e.typed.Filled(field.controlNames()...)
	}
	return field.fingerprint(e.typed.Values) != e.shown[field.name]
}

// keepsTheirs reports whether the person chose someone else's value in a conflict, and has typed nothing newer since.
func (e *edit) keepsTheirs(field editField) bool {
	if e.typed.Get("keep_"+field.name) != "theirs" {
		return false
	}
	if field.secret {
		return !e.typed.Filled(field.controlNames()...)
	}
	return field.fingerprint(e.typed.Values) == e.typed.Get("yours_"+field.name)
}

// changedMeanwhile reports whether a field's stored value is not the one that the form was shown with.
func (e *edit) changedMeanwhile(field editField, stored url.Values) bool {
	if e.shown == nil {
		return e.outdated
	}
	return field.fingerprint(stored) != e.shown[field.name]
}

// applyTo returns a copy of the stored values, in which the fields that the person changed have their new values.
func (e *edit) applyTo(stored url.Values) url.Values {
	merged := maps.Clone(stored)
	for _, field := range e.fields {
		if !e.touched(field) {
			continue
		}
		for _, name := range field.controlNames() {
			merged[name] = e.typed.Values[name]
		}
	}
	return merged
}

// check returns errConflict if the result would overwrite a change by someone else, and records the conflicts. It
// compares the stored values with the result of the edit, not with the typed text. So two people who make the same
// change do not conflict, and neither do the two requests of a double click.
func (e *edit) check(stored, result url.Values) error {
	e.conflicts = nil
	for _, field := range e.fields {
		if e.changedMeanwhile(field, stored) && field.text(result) != field.text(stored) {
			e.conflicts = append(e.conflicts, conflict{
				Name: field.name, Label: field.label, Mine: field.describe(result), Theirs: field.describe(stored),
				Typed: field.fingerprint(e.applyTo(stored)), seen: field.fingerprint(stored),
			})
		}
	}
	if len(e.conflicts) > 0 {
		return errConflict
	}
	return nil
}

// planOf returns the plan that saves an edit of a stored link, user or domain. valuesOf converts the stored item to the
// values of its form. read returns the fields to set, given a form that holds the wanted value of every field.
func planOf[T, Fields any](
	e *edit, valuesOf func(T) url.Values, read func(wanted *form, stored T) Fields,
) revision.Plan[T, Fields] {
	return revision.Plan[T, Fields]{
		Fields: func(stored T) (Fields, error) {
			wanted := &form{Values: e.applyTo(valuesOf(stored))}
			fields := read(wanted, stored)
			if wanted.Failed() {
				return fields, wanted.problem
			}
			return fields, nil
		},
		Check: func(stored, result T) error {
			return e.check(valuesOf(stored), valuesOf(result))
		},
	}
}

// showStored fills an edit form with the stored values and their fingerprints. After a refused save, the fields that
// the person changed keep what was typed.
func (f *form) showStored(fields []editField, stored url.Values) {
	pairs := make([]string, len(fields))
	for i, field := range fields {
		pairs[i] = field.name + "." + f.posted.nextFingerprint(field, stored)
	}
	if f.posted != nil {
		stored = f.posted.applyTo(stored)
	}
	f.Values = stored
	f.Set("shown", strings.Join(pairs, " "))
}

// nextFingerprint returns the fingerprint to put in the next form for a field. It is the fingerprint of the latest
// stored value that the person has seen. The edit may be nil.
func (e *edit) nextFingerprint(field editField, stored url.Values) string {
	if e == nil {
		return field.fingerprint(stored)
	}
	for _, conflict := range e.conflicts {
		if conflict.Name == field.name {
			return conflict.seen
		}
	}
	// The control will hold what the person typed, so they will not see any newer stored value.
	if e.shown != nil && e.touched(field) {
		return e.shown[field.name]
	}
	return field.fingerprint(stored)
}

// Conflicts returns the conflicts that prevented a save, if any. The page then shows the error beside the conflicts
// instead of at its top.
func (f *form) Conflicts() []conflict {
	if f.posted == nil || f.problem != errConflict {
		return nil
	}
	f.placed = true
	return f.posted.conflicts
}
