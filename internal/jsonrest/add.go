package jsonrest

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
)

const emptyObject = "{}"

// addTo returns a JSON value with the node's members put back.
func (n *node) addTo(encoded []byte) ([]byte, error) {
	switch {
	case n == nil:
		return encoded, nil
	case n.elementType != nil && startsWith(encoded, "["):
		return n.addToArray(encoded)
	case n.elementType == nil && startsWith(encoded, "{"):
		return n.addToObject(encoded)
	}
	return encoded, nil // The value is null: what held the members has been removed.
}

func (n *node) addToObject(encoded []byte) ([]byte, error) {
	members, err := splitObject(encoded)
	if err != nil {
		return nil, err
	}
	absent := maps.Clone(n.children)
	for i, one := range members {
		if members[i].value, err = n.children[one.name].addTo(one.value); err != nil {
			return nil, err
		}
		delete(absent, one.name)
	}
	for _, name := range slices.Sorted(maps.Keys(absent)) {
		if !absent[name].isStruct {
			continue
		}
		value, err := absent[name].addTo([]byte(emptyObject))
		if err != nil {
			return nil, err
		}
		if string(value) != emptyObject {
			members = append(members, member{name: name, value: value})
		}
	}
	return joinObject(append(members, n.unknown...))
}

func (n *node) addToArray(encoded []byte) ([]byte, error) {
	elements, err := splitArray(encoded)
	if err != nil {
		return nil, err
	}
	unused := maps.Clone(n.elements)
	parts := make([][]byte, len(elements))
	for i, element := range elements {
		id, err := identity(element, n.elementType)
		if err != nil {
			return nil, err
		}
		var child *node
		if len(unused[id]) > 0 {
			child = unused[id][0]
			unused[id] = unused[id][1:]
		}
		if parts[i], err = child.addTo(element); err != nil {
			return nil, err
		}
	}
	return slices.Concat([]byte("["), bytes.Join(parts, []byte(",")), []byte("]")), nil
}

// joinObject encodes members as an object, on one line.
func joinObject(members []member) ([]byte, error) {
	out := bytes.NewBufferString("{")
	for i, one := range members {
		if i > 0 {
			out.WriteByte(',')
		}
		name, err := json.Marshal(one.name)
		if err != nil {
			return nil, err
		}
		out.Write(name)
		out.WriteByte(':')
		if err := json.Compact(out, one.value); err != nil {
			return nil, err
		}
	}
	out.WriteByte('}')
	return out.Bytes(), nil
}
