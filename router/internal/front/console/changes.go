package console

import (
	"strings"
	"time"

	"shortring/internal/api"
)

// changeLabels has the labels of the fields that a history shows and that the edit form has under no such name.
var changeLabels = map[string]string{"utm": "UTM", "password_protected": "Password"}

// Changes returns the changed fields of a revision in the words of the edit form, with times in the viewer's zone.
func (f frame) Changes(changes []api.FieldChange) []api.FieldChange {
	shown := make([]api.FieldChange, len(changes))
	for i, change := range changes {
		shown[i] = api.FieldChange{Name: labelOf(change.Name), Before: change.Before, After: change.After}
		if strings.HasSuffix(change.Name, "_at") {
			shown[i].Before = f.localTime(change.Before)
			shown[i].After = f.localTime(change.After)
		}
	}
	return shown
}

// labelOf returns the label for the field of a link that has this name in the API.
func labelOf(name string) string {
	for _, field := range linkAndHolderFields {
		if field.name == name {
			return field.label
		}
	}
	if label, found := changeLabels[name]; found {
		return label
	}
	return strings.TrimSuffix(sentence(strings.ReplaceAll(name, "_", " ")), ".")
}

// localTime formats a time in RFC 3339 for the viewer. Other text, such as "(none)", stays as it is.
func (f frame) localTime(text string) string {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return text
	}
	return f.Time(t)
}
