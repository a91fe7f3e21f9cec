package jsonrest

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// node holds the unknown members in and under one JSON object or array. A nil node holds none.
type node struct {
	// unknown lists the object's own unknown members, in the order in which they were read.
	unknown []member
	// children holds, by the name of a known member, the unknown members under that member.
	children map[string]*node
	// isStruct says that the object is a struct's, and not behind a pointer. If an encoding lacks such an object,
	// the struct is only zero, and has not been removed.
	isStruct bool

	// elementType is set only for an array.
	elementType reflect.Type
	// elements holds the nodes of an array's elements, by their identity. Equal elements are listed in order.
	elements map[string][]*node
}

// member is one name and value of a JSON object.
type member struct {
	name  string
	value json.RawMessage
}

// collect returns the members of a valid JSON value that the type which it was decoded into does not know.
func collect(data []byte, into reflect.Type) (*node, error) {
	isPointer := into.Kind() == reflect.Pointer
	into = pointedTo(into)
	if decodesItself(into) {
		return nil, nil
	}
	switch into.Kind() {
	case reflect.Struct, reflect.Map:
		found, err := collectInObject(data, into)
		if found != nil {
			found.isStruct = into.Kind() == reflect.Struct && !isPointer
		}
		return found, err
	case reflect.Slice, reflect.Array:
		return collectInArray(data, into.Elem())
	default:
		return nil, nil
	}
}

func collectInObject(data []byte, into reflect.Type) (*node, error) {
	members, err := splitObject(data)
	if err != nil {
		return nil, err
	}
	found := &node{children: map[string]*node{}}
	find := fieldFinder(into)
	for _, one := range members {
		known, ok := find(one.name)
		if !ok {
			found.unknown = append(found.unknown, one)
			continue
		}
		child, err := collect(one.value, known.valueType)
		if err != nil {
			return nil, err
		}
		if child != nil {
			// A map's entry that an encoding lacks has been removed, whatever its type is.
			child.isStruct = child.isStruct && into.Kind() == reflect.Struct
			found.children[known.name] = child
		}
	}
	if len(found.unknown)+len(found.children) == 0 {
		return nil, nil
	}
	return found, nil
}

func collectInArray(data []byte, elementType reflect.Type) (*node, error) {
	elements, err := splitArray(data)
	if err != nil {
		return nil, err
	}
	children := make([]*node, len(elements))
	for i, element := range elements {
		if children[i], err = collect(element, elementType); err != nil {
			return nil, err
		}
	}
	if !slices.ContainsFunc(children, func(child *node) bool { return child != nil }) {
		return nil, nil
	}
	found := &node{elementType: elementType, elements: map[string][]*node{}}
	for i, element := range elements {
		id, err := identity(element, elementType)
		if err != nil {
			return nil, err
		}
		found.elements[id] = append(found.elements[id], children[i])
	}
	return found, nil
}

// identity returns a text that is the same for two elements of an array if their known fields are equal.
func identity(element []byte, elementType reflect.Type) (string, error) {
	value := reflect.New(elementType).Interface()
	if err := json.Unmarshal(element, value); err != nil {
		return "", err
	}
	encoded, err := json.Marshal(value)
	return string(encoded), err
}

// field is a member that a type knows: its name as the type encodes it, and the type of its value.
type field struct {
	name      string
	valueType reflect.Type
}

// fieldFinder returns a function that finds the field into which encoding/json decodes a member of a struct or a map.
// As there, an exact name wins over one that differs in letter case.
func fieldFinder(into reflect.Type) func(name string) (field, bool) {
	if into.Kind() == reflect.Map {
		return func(name string) (field, bool) { return field{name: name, valueType: into.Elem()}, true }
	}
	fields := fieldsOf(into)
	return func(name string) (field, bool) {
		i := slices.IndexFunc(fields, func(known field) bool { return known.name == name })
		if i < 0 {
			i = slices.IndexFunc(fields, func(known field) bool { return strings.EqualFold(known.name, name) })
		}
		if i < 0 {
			return field{}, false
		}
		return fields[i], true
	}
}

// fieldsOf lists a struct's own fields, and then those of the structs that it embeds.
func fieldsOf(structType reflect.Type) []field {
	var own, embedded []field
	for one := range structType.Fields() {
		tag := one.Tag.Get("json")
		name, _, _ := strings.Cut(tag, ",")
		switch {
		case tag == "-":
		case one.Anonymous && name == "" && pointedTo(one.Type).Kind() == reflect.Struct:
			embedded = append(embedded, fieldsOf(pointedTo(one.Type))...)
		case one.IsExported():
			own = append(own, field{name: cmp.Or(name, one.Name), valueType: one.Type})
		}
	}
	return append(own, embedded...)
}

func pointedTo(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

func decodesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) ||
		pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// startsWith reports whether a JSON value is an object or an array, given the bracket that opens one.
func startsWith(data []byte, bracket string) bool {
	return bytes.HasPrefix(bytes.TrimSpace(data), []byte(bracket))
}

// splitObject returns the members of an object in order. Any other value, such as null, has none.
func splitObject(data []byte) ([]member, error) {
	if !startsWith(data, "{") {
		return nil, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	var members []member
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		var one member
		one.name, _ = token.(string) // The decoder returns nothing but a string where a name belongs.
		if err := decoder.Decode(&one.value); err != nil {
			return nil, err
		}
		members = append(members, one)
	}
	return members, nil
}

// splitArray returns the elements of an array. Any other value, such as null or the base64 of bytes, has none.
func splitArray(data []byte) (elements []json.RawMessage, err error) {
	if startsWith(data, "[") {
		err = json.Unmarshal(data, &elements)
	}
	return elements, err
}
