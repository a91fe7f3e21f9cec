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

// editField is one thing that an edit form can change, and that two people can disagree about.
type editField struct {
	name, label string
	// controls are the names of its controls, unless it has just one, with its own name.
	controls []string
	// spell returns its value as text, unless that is simply the value of its control.
	spell func(url.Values) string
	// empty is what the page calls an empty value.
	empty string
	// secret says that its controls are always shown blank, and that its text is only a mark.
	secret bool
}

func (f editField) controlNames() []string {
	if f.controls == nil {
		return []string{f.name}
	}
	return f.controls
}

func (f editField) text(values url.Values) string {
	if f.spell != nil {
		return f.spell(values)
	}
	return asBrowsersSend.Replace(values.Get(f.name))
}

// asBrowsersSend evens out what a browser alters in text that nobody has touched.
var asBrowsersSend = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "\uFFFD")

func (f editField) fingerprint(values url.Values) string {
	sum := sha256.Sum256([]byte(f.text(values)))
	return fmt.Sprintf("%.8x", sum)
}

// describe returns its value for a person to read.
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
	// shown has each field's fingerprint. It is nil if the form has none, and then sets all its fields.
	shown map[string]string
	// outdated says of a form with no fingerprints that something has been changed since it was shown.
	outdated bool
	// conflicts are those that stopped the save.
	conflicts []conflict
}

// conflict is a field to which this person and someone else have given different values.
type conflict struct {
	Name, Label, Mine, Theirs string
	// Typed is the fingerprint of what the field's control holds, and seen that of Theirs.
	Typed, seen string
}

// Long reports whether the other person's value needs a box of its own.
func (c conflict) Long() bool {
	const mostInline = 300
	return utf8.RuneCountInString(c.Theirs) > mostInline
}

var errConflict = api.Errorf(http.StatusConflict, "nothing is saved yet, because someone else changed the same thing while you were editing; choose what to keep")

// beginEdit reads the form as an edit of these fields.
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

// onto returns the stored values, with those that the person changed in their place.
func (e *edit) onto(stored url.Values) url.Values {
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

// check refuses a result that would overwrite what someone else changed. Since it looks at the result, and not at
// what was typed, two people who mean the same do not conflict, and neither do the two halves of a double click.
func (e *edit) check(stored, result url.Values) error {
	e.conflicts = nil
	for _, field := range e.fields {
		if e.changedMeanwhile(field, stored) && field.text(result) != field.text(stored) {
			e.conflicts = append(e.conflicts, conflict{
				Name: field.name, Label: field.label, Mine: field.describe(result), Theirs: field.describe(stored),
				Typed: field.fingerprint(e.onto(stored)), seen: field.fingerprint(stored),
			})
		}
	}
	if len(e.conflicts) > 0 {
		return errConflict
	}
	return nil
}

// planOf returns the plan that saves an edit. valuesOf gives a stored thing as its form shows it,
// and read gives the fields to set, from a form that holds all values as they are to be.
func planOf[T, Fields any](e *edit, valuesOf func(T) url.Values, read func(wanted *form, stored T) Fields) revision.Plan[T, Fields] {
	return revision.Plan[T, Fields]{
		Fields: func(stored T) (Fields, error) {
			wanted := &form{Values: e.onto(valuesOf(stored))}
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

// showStored fills an edit form with the stored values. After a save that was refused, it keeps what the person changed.
func (f *form) showStored(fields []editField, stored url.Values) {
	pairs := make([]string, len(fields))
	for i, field := range fields {
		pairs[i] = field.name + "." + f.posted.nextFingerprint(field, stored)
	}
	if f.posted != nil {
		stored = f.posted.onto(stored)
	}
	f.Values = stored
	f.Set("shown", strings.Join(pairs, " "))
}

// nextFingerprint is that of the last stored value of a field which the person has seen. The edit may be nil.
func (e *edit) nextFingerprint(field editField, stored url.Values) string {
	if e == nil {
		return field.fingerprint(stored)
	}
	for _, conflict := range e.conflicts {
		if conflict.Name == field.name {
			return conflict.seen
		}
	}
	if e.shown != nil && e.touched(field) { // its control holds what they typed, so any newer value is still unseen
		return e.shown[field.name]
	}
	return field.fingerprint(stored)
}

// Conflicts returns those of a save that was refused. The error then stands beside them.
func (f *form) Conflicts() []conflict {
	if f.posted == nil || f.problem != errConflict {
		return nil
	}
	f.placed = true
	return f.posted.conflicts
}
