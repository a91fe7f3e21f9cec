package links

import (
	"reflect"
	"slices"
	"strings"

	"shortring/internal/audit"
	"shortring/internal/link"
)

// apiNames gives the fields that the API names otherwise than a record does. Those with no name are not the user's to set.
var apiNames = map[string]string{
	"url": "long_url", "expires": "expires_at",
	"rev": "", "editor": "", "updated": "", "state": "", "was": "", "swept": "", "spent": "", "options": "",
}

// events describes a step of a record for the audit log. For a new one, before is the zero record.
func (c Caller) events(before, after link.Record) []audit.Event {
	act := c.User.Act("link", actionOf(before, after))
	if before.Revision > 0 && after.State != link.Erased {
		act.Fields = strings.Join(shownNames(changedFields(before, after)), ",")
	}
	return []audit.Event{{Act: act, Subjects: []string{after.Key}}}
}

// recordFields has the JSON names of a record's fields, in the order in which they are stored.
var recordFields = func() (names []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[link.Record]()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
	}
	return names
}()

// changedFields returns the JSON names of the fields in which two records differ, and then those of the options.
func changedFields(before, after link.Record) []string {
	names := append(audit.Changed(before, after), audit.Changed(before.Settings, after.Settings)...)
	slices.SortFunc(names, func(a, b string) int { return slices.Index(recordFields, a) - slices.Index(recordFields, b) })
	return append(names, audit.Changed(before.Options, after.Options)...)
}

func shownNames(fields []string) (names []string) {
	for _, field := range fields {
		if name, other := apiNames[field]; !other {
			names = append(names, field)
		} else if name != "" {
			names = append(names, name)
		}
	}
	return names
}

func actionOf(before, after link.Record) string {
	switch {
	case before.Revision == 0:
		return "create"
	case before.State == after.State && before.TakenDown == after.TakenDown:
		return "edit"
	case after.State == link.Erased:
		return "erase"
	case before.TakenDown == "" && after.TakenDown != "": // even if it was disabled or deleted already
		return "disable"
	case before.TakenDown != "" && after.TakenDown == "":
		return "enable"
	case after.State == link.Deleted:
		return "delete"
	case before.State == link.Deleted:
		return "restore"
	case after.State == link.Disabled:
		return "disable"
	}
	return "enable"
}
