package compat

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/internal/link"
)

// Parameters are those of a query or a form. Clients send empty ones for "none", so those are left out.
type Parameters map[string][]string

// ParametersOf copies a query or a form.
func ParametersOf(args *fasthttp.Args) Parameters {
	all := Parameters{}
	for name, value := range args.All() {
		all.Add(string(name), string(value))
	}
	return all
}

// Add takes tags, tags[] and tags[0] for one list.
func (p Parameters) Add(name, value string) {
	if name, _, _ = strings.Cut(name, "["); strings.TrimSpace(value) != "" {
		p[name] = append(p[name], strings.TrimSpace(value))
	}
}

// Check refuses a parameter that is not known, or that has two values and is not known as a list, with "[]".
func (p Parameters) Check(known []string) error {
	for _, name := range slices.Sorted(maps.Keys(p)) {
		switch {
		case slices.Contains(known, name+"[]"):
		case !slices.Contains(known, name):
			return unsupported(name, known)
		case len(slices.Compact(slices.Clone(p[name]))) > 1:
			return api.FieldErrorf(http.StatusBadRequest, name, "is given more than once")
		}
	}
	return nil
}

// Get returns a parameter, or "".
func (p Parameters) Get(name string) string {
	if len(p[name]) == 0 {
		return ""
	}
	return p[name][0]
}

// Number returns a whole number within bounds.
func (p Parameters) Number(name string, usual, least, most int) (int, error) {
	if p.Get(name) == "" {
		return usual, nil
	}
	number, err := strconv.Atoi(p.Get(name))
	if err != nil || number < least || number > most {
		return usual, api.FieldErrorf(http.StatusBadRequest, name, "must be a number from %d to %d", least, most)
	}
	return number, nil
}

// Choice returns one of some words, which may come in any letter case. The first is the usual one.
func (p Parameters) Choice(name string, words ...string) (string, error) {
	for _, word := range words {
		if p.Get(name) == "" || strings.EqualFold(p.Get(name), word) {
			return word, nil
		}
	}
	return words[0], api.FieldErrorf(http.StatusBadRequest, name, "must be one of %s", strings.Join(words, ", "))
}

// offset finds one that has no colon, or whose "+" was not escaped in a query and so became a space.
var offset = regexp.MustCompile(`(:\d\d(?:\.\d+)?)(?:[+ ]|(-))(\d\d):?(\d\d)$`)

// RFC3339 mends the offset of a time.
func RFC3339(typed string) string {
	return strings.Replace(offset.ReplaceAllString(strings.TrimSpace(typed), "$1+$2$3:$4"), "+-", "-", 1)
}

// Time returns a time or a date, or the zero time.
func (p Parameters) Time(name string, ofDay link.TimeOfDay) (time.Time, error) {
	if p.Get(name) == "" {
		return time.Time{}, nil
	}
	moment, err := link.ParseTime(RFC3339(p.Get(name)), ofDay)
	return moment, api.Invalid(name, err)
}

// CheckSize holds a body to the limit of our own API.
func CheckSize(ctx *fasthttp.RequestCtx) error {
	if len(ctx.PostBody()) > api.MaxBodyBytes {
		return api.FieldErrorf(http.StatusRequestEntityTooLarge, "body", "is over the limit of %d KiB", api.MaxBodyBytes>>10)
	}
	return nil
}

// nothing matches the values with which a field asks for nothing.
var nothing = regexp.MustCompile(`^(null|false|""|\[\s*\]|\{\s*\})$`)

// ReadBody reads a JSON object. A field that T lacks is refused, unless it asks for nothing or is among those that only describe a link.
func ReadBody[T any](c Call, describing ...string) (value T, err error) {
	if err := CheckSize(c.HTTP); err != nil {
		return value, err
	}
	body := bytes.TrimPrefix(c.HTTP.PostBody(), []byte("\ufeff"))
	if err := api.CheckBody(body); err != nil {
		return value, api.Invalid("body", err)
	}
	var given map[string]json.RawMessage
	if err := json.Unmarshal(body, &given); err != nil {
		return value, api.FieldErrorf(http.StatusBadRequest, "body", "is not valid JSON: %v", err)
	}
	var known []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		name := field.Tag.Get("json")
		if name == "" {
			continue
		}
		// Field by field, so that an error can name its own.
		if known = append(known, name); given[name] != nil {
			err := json.Unmarshal(given[name], reflect.ValueOf(&value).Elem().FieldByIndex(field.Index).Addr().Interface())
			if mismatch, mismatched := errors.AsType[*json.UnmarshalTypeError](err); mismatched {
				return value, api.FieldErrorf(http.StatusBadRequest, name, "cannot hold a JSON %s", mismatch.Value)
			} else if err != nil {
				return value, api.Invalid(name, err)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(known, name) && !slices.Contains(describing, name) && !nothing.Match(given[name]) {
			return value, unsupported(name, known)
		}
	}
	return value, nil
}

func unsupported(name string, known []string) error {
	if len(known) == 0 {
		known = []string{"nothing"}
	}
	return api.FieldErrorf(http.StatusBadRequest, name, "is not supported by shortring, where this call takes %s", strings.Join(known, ", "))
}
