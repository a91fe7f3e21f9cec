package link

import (
	"reflect"
	"slices"
	"time"
)

// Settings is all that a link's maker chooses besides its key and its destination.
//
// Code that compares, hashes or merges links uses the methods here, and does not list the fields itself. Equal and
// Overlay cover a new field by themselves, and a test fails until Fingerprint covers it too.
type Settings struct {
	Expires time.Time `json:"expires,omitzero"`
	Title   string    `json:"title,omitempty"`
	// Tags is nil if there are none.
	Tags []string `json:"tags,omitempty"`
	// Notes is for the people who manage the link. Visitors never see it.
	Notes   string  `json:"notes,omitempty"`
	Options Options `json:"options,omitzero"`
}

// Equal reports whether two links have the same settings. The order and the letter case of tags make no difference.
func (s Settings) Equal(other Settings) bool {
	if !s.Expires.Equal(other.Expires) || !SameTags(s.Tags, other.Tags) {
		return false
	}
	s.Expires = other.Expires
	s.Tags = other.Tags
	return reflect.DeepEqual(s, other)
}

// Overlay returns the settings with each field that is set in top replaced by top's. Each option counts as a field.
func (s Settings) Overlay(top Settings) Settings {
	options := s.Options
	overlayFields(&options, top.Options)
	overlayFields(&s, top)
	s.Options = options
	return s
}

// overlayFields copies the fields of a struct that are not zero.
func overlayFields[T any](to *T, top T) {
	target := reflect.ValueOf(to).Elem()
	source := reflect.ValueOf(top)
	for i := range source.NumField() {
		if !source.Field(i).IsZero() {
			target.Field(i).Set(source.Field(i))
		}
	}
}

// Fingerprint is a link's settings as text to be hashed. Two fingerprints are the same only if the settings are Equal.
//
// Repeatable creates and imports draw their keys from such a hash, and a retry may reach a router of another release.
// So the fingerprint of existing settings must never change: a new field goes at the end of Rest, and only if it is
// set.
type Fingerprint struct {
	Expires, Title, Options string
	// Rest holds the tags, folded and sorted, and then the notes.
	Rest []string
}

// Fingerprint returns the settings' fingerprint.
func (s Settings) Fingerprint() Fingerprint {
	rest := make([]string, len(s.Tags))
	for i, tag := range s.Tags {
		rest[i] = Fold(tag)
	}
	slices.Sort(rest)
	if s.Notes != "" {
		// No tag contains a tab, so this cannot be taken for one more tag.
		rest = append(rest, "\t"+s.Notes)
	}
	return Fingerprint{Expires: s.Expires.Format(time.RFC3339Nano), Title: s.Title, Options: s.Options.text(), Rest: rest}
}
