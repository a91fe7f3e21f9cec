package audit

import (
	"reflect"
	"strings"
)

// Changed returns the JSON names of the fields in which two structs differ.
func Changed[T any](before, after T) (names []string) {
	old, next := reflect.ValueOf(before), reflect.ValueOf(after)
	if old.Kind() != reflect.Struct {
		return nil
	}
	for field, value := range old.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "" && name != "-" && !reflect.DeepEqual(value.Interface(), next.FieldByIndex(field.Index).Interface()) {
			names = append(names, name)
		}
	}
	return names
}
