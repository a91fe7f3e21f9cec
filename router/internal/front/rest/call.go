package rest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"shortring/internal/api"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/front/admission"
)

const maxBodyBytes = api.MaxBodyBytes

// call is one authenticated request.
type call struct{ admission.Call }

// pathPart returns the unescaped value of a path parameter, such as {key}. A value with a malformed escape is returned
// unchanged, and then matches nothing.
func (c call) pathPart(name string) string {
	escaped, _ := c.HTTP.UserValue(name).(string)
	if part, err := url.PathUnescape(escaped); err == nil {
		return strings.Clone(part)
	}
	return strings.Clone(escaped)
}

func (c call) parameter(name string) string {
	return string(c.HTTP.QueryArgs().Peek(name))
}

// filter returns the filter that the query parameters describe.
func (c call) filter() api.LinkFilter {
	values := url.Values{}
	for name, value := range c.HTTP.QueryArgs().All() {
		values.Add(string(name), string(value))
	}
	return api.FilterIn(values)
}

// count returns the value of a query parameter that must be a number from 1 to limit, or 0 if the parameter is left
// out.
func (c call) count(name string, limit int) (int, error) {
	number, _ := strconv.Atoi(c.parameter(name))
	if c.parameter(name) != "" && (number < 1 || number > limit) {
		return 0, api.FieldErrorf(http.StatusBadRequest, name, "must be a number from 1 to %d", limit)
	}
	return number, nil
}

func (c call) header(name string) string {
	return string(c.HTTP.Request.Header.Peek(name))
}

// respond sends the value as JSON if err is nil. Otherwise it sends nothing, and returns err for the caller to answer.
func respond[T any](c call, status int, value T, err error) error {
	if err == nil {
		reply.JSON(c.HTTP, status, value)
	}
	return err
}

// respondEmpty answers 204 and returns err. If err is not nil, the reply to that error replaces the 204.
func respondEmpty(c call, err error) error {
	c.HTTP.SetStatusCode(http.StatusNoContent)
	return err
}

// readBody decodes the body as JSON. It ignores the Content-Type, because curl -d labels every body as a form.
func readBody[T any](c call) (T, error) {
	return readObject[T](c.body())
}

// body returns the request's body without a leading byte order mark.
func (c call) body() []byte {
	return api.WithoutBOM(c.HTTP.PostBody())
}

// readObject checks JSON with api.CheckBody, and then decodes it strictly.
func readObject[T any](body []byte) (T, error) {
	var value T
	if err := api.CheckBody(body); err != nil {
		return value, api.Invalid("body", err)
	}
	return decodeStrictly[T](body)
}

// readQuickly is readObject for a type whose usual values have a quicker reader.
func readQuickly[T any](body []byte, readUsual func([]byte) (T, bool)) (T, error) {
	value, usual := readUsual(body)
	if usual {
		return value, nil
	}
	return readObject[T](body)
}

// decodeStrictly decodes one JSON value. It refuses unknown fields, and anything that follows the value.
func decodeStrictly[T any](body []byte) (value T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&value); err != nil {
		var none T // The partly decoded value is dropped, because it may be large and a bulk call would keep it.
		return none, explainJSON(err, reflect.TypeFor[T]())
	}
	if len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
		return value, api.Invalid("body", errors.New("holds more than one JSON value"))
	}
	return value, nil
}

// explainJSON turns an error from decoding the type wanted into a 400 that names the field at fault, without Go's names
// for types.
func explainJSON(err error, wanted reflect.Type) error {
	if quoted, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
		name, _ := strconv.Unquote(quoted)
		if nested, inside := errors.AsType[*api.NestedError](err); inside {
			return unknownNestedField(name, nested.In, wanted)
		}
		return unknownName(name, "field", jsonNames(wanted))
	}
	if mismatch, mismatched := errors.AsType[*json.UnmarshalTypeError](err); mismatched {
		kinds := map[reflect.Kind]string{
			reflect.String: "a string", reflect.Bool: "true or false", reflect.Slice: "an array",
			reflect.Struct: "an object", reflect.Int: "a whole number", reflect.Int64: "a whole number",
		}
		// These structs are embedded, so their names are in the error but not in the caller's JSON.
		dropEmbedded := strings.NewReplacer("LinkOptions.", "", "DomainFields.", "", "ShownOptions.", "", "ImportMode.", "")
		field := dropEmbedded.Replace(mismatch.Field)
		return api.FieldErrorf(http.StatusBadRequest, cmp.Or(field, "body"),
			"has a JSON %s where %s belongs", mismatch.Value, kinds[mismatch.Type.Kind()])
	}
	if misspelt, isTime := errors.AsType[*time.ParseError](err); isTime {
		return api.FieldErrorf(http.StatusBadRequest, "body",
			"has %.40q where a time such as 2030-06-01T12:00:00Z belongs", misspelt.Value)
	}
	return api.FieldErrorf(http.StatusBadRequest, "body", "is not valid JSON: %v", err)
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

func jsonNames(object reflect.Type) (names []string) {
	for _, field := range reflect.VisibleFields(object) {
		if name := jsonName(field); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// unknownNestedField returns the 400 for an unknown field inside the value of an api.Optional. The decoder reports only
// the Optional's type, so the error names the request's field that has that type.
func unknownNestedField(name string, optional, request reflect.Type) error {
	outer := "body"
	for _, field := range reflect.VisibleFields(request) {
		if field.Type == optional {
			outer = jsonName(field)
		}
	}
	value, _ := optional.FieldByName("Value")
	object := value.Type
	for object.Kind() != reflect.Struct {
		object = object.Elem()
	}
	return api.FieldErrorf(http.StatusBadRequest, outer,
		"has the unknown field %.100q, and takes %s", name, strings.Join(jsonNames(object), ", "))
}

// unknownName returns the 400 for an unknown field or parameter, which lists the names that the request accepts.
func unknownName(name, kind string, known []string) error {
	if len(known) == 0 {
		known = []string{"none"}
	}
	return api.FieldErrorf(http.StatusBadRequest, name,
		"is not a %s of this request, which takes %s", kind, strings.Join(known, ", "))
}

// readStep reads the body of a change in steps that takes only a cursor. The first step needs no body.
func readStep(c call) (api.Step, error) {
	if len(c.body()) == 0 {
		return api.Step{}, nil
	}
	return readBody[api.Step](c)
}
