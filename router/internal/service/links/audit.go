package links

import (
	"reflect"
	"slices"
	"strings"

	"shortring/internal/audit"
	"shortring/internal/link"
)

// apiNames maps the JSON name of a record's field to its name in the API, where the two differ. A field that maps to ""
// is not one that users set, so it is left out of lists of changed fields.
var apiNames = map[string]string{
	"url": "long_url", "expires": "expires_at",
	"rev": "", "editor": "", "updated": "", "state": "", "was": "", "swept": "", "spent": "", "options": "",
	"lineage": "",
}

// auditEvents returns the audit events that describe one change of a record. For a new link, before is the zero record.
func (c Caller) auditEvents(before, after link.Record) []audit.Event {
	act := c.User.Act("link", actionOf(before, after))
	if before.Revision > 0 && before.State != link.Erased && after.State != link.Erased {
		act.Fields = strings.Join(apiFieldNames(changedFields(before, after)), ",")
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

// changedFields returns the JSON names of the fields in which two records differ, in their stored order, followed by
// the names of the options that differ.
func changedFields(before, after link.Record) []string {
	names := append(audit.Changed(before, after), audit.Changed(before.Settings, after.Settings)...)
	slices.SortFunc(names, func(a, b string) int { return slices.Index(recordFields, a) - slices.Index(recordFields, b) })
	return append(names, audit.Changed(before.Options, after.Options)...)
}

// apiFieldNames translates the JSON names of a record's fields to their names in the API, using apiNames.
func apiFieldNames(fields []string) (names []string) {
	for _, field := range fields {
		if name, renamed := apiNames[field]; !renamed {
			names = append(names, field)
		} else if name != "" {
			names = append(names, name)
		}
	}
	return names
}

// actionOf returns the action that the audit log records for a change of a record.
func actionOf(before, after link.Record) string {
	switch {
	case after.Lineage.ReclaimedAt == after.Edition():
		return "reclaim"
	case after.Lineage.RevertedAt == after.Edition():
		return "revert"
	case before.Revision == 0:
		return "create"
	case before.State == after.State && before.TakenDown == after.TakenDown:
		return "edit"
	case after.State == link.Erased:
		return "erase"
	// A takedown is logged as "disable" even if the link was already disabled or deleted.
	case before.TakenDown == "" && after.TakenDown != "":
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
