package link_test

import (
	"reflect"
	"testing"
	"time"

	"shortring/internal/link"
	"shortring/internal/testkit"
)

// fill sets a value, and all that is in it, to something other than zero. Each seed gives another value, except in a bool.
func fill(value reflect.Value, seed int) {
	switch {
	case value.Type() == reflect.TypeFor[time.Time]():
		value.Set(reflect.ValueOf(time.Unix(int64(seed), 0).UTC()))
	case value.Kind() == reflect.Struct:
		for _, field := range value.Fields() {
			fill(field, seed)
		}
	case value.Kind() == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0), seed)
	case value.Kind() == reflect.Bool:
		value.SetBool(true)
	case value.Kind() == reflect.String:
		value.SetString(string(rune('a' + seed)))
	default:
		value.SetInt(int64(seed))
	}
}

// settingFields returns each setting and each option, with its index in link.Settings.
func settingFields() (fields []reflect.StructField) {
	for field := range reflect.TypeFor[link.Settings]().Fields() {
		if field.Type != reflect.TypeFor[link.Options]() {
			fields = append(fields, field)
			continue
		}
		for option := range field.Type.Fields() {
			option.Index = []int{field.Index[0], option.Index[0]}
			fields = append(fields, option)
		}
	}
	return fields
}

func TestSettingsCoverEveryField(t *testing.T) {
	for _, field := range settingFields() {
		t.Run(field.Name, func(t *testing.T) {
			var none, one, all link.Settings
			fill(reflect.ValueOf(&one).Elem().FieldByIndex(field.Index), 1)
			fill(reflect.ValueOf(&all).Elem(), 2)
			merged := all
			fill(reflect.ValueOf(&merged).Elem().FieldByIndex(field.Index), 1)

			testkit.Equal(t, "Equal notices it", one.Equal(none) || none.Equal(one), false)
			testkit.Equal(t, "Fingerprint notices it", reflect.DeepEqual(one.Fingerprint(), none.Fingerprint()), false)
			testkit.Equal(t, "Overlay sets it", reflect.DeepEqual(none.Overlay(one), one), true)
			testkit.Equal(t, "Overlay keeps it", reflect.DeepEqual(one.Overlay(none), one), true)
			testkit.Equal(t, "Overlay replaces only it", reflect.DeepEqual(all.Overlay(one), merged), true)
		})
	}
}

func TestTheSpellingOfTagsMakesNoDifference(t *testing.T) {
	first := link.Settings{Tags: []string{"Café", "b"}}
	second := link.Settings{Tags: []string{"B", "café"}}
	testkit.Equal(t, "equal", first.Equal(second), true)
	testkit.Equal(t, "the same fingerprint", reflect.DeepEqual(first.Fingerprint(), second.Fingerprint()), true)
}
