package api

import "bytes"

// Shape counts the parts of a JSON object. Decoded, each takes far more memory than its shortest text.
type Shape struct {
	// Objects includes the outermost one, and Members are those of all objects.
	Objects, Members int
	// Elements are those of all arrays. An empty array counts as having one.
	Elements int
}

// ShapeOf counts without decoding. It returns the zero Shape for a text that does not begin as an object.
// For any other that is not valid, it counts at least what a decoder would build before it failed.
func ShapeOf(text []byte) (shape Shape) {
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	if !bytes.HasPrefix(text, []byte("{")) {
		return shape
	}
	// inObject has a bit for each open bracket, the innermost lowest. Those that fall off its top count as arrays.
	var inObject uint64
	inString := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '{':
			shape.Objects++
			inObject = inObject<<1 | 1
		case c == '[':
			shape.Elements++
			inObject <<= 1
		case c == '}', c == ']':
			inObject >>= 1
		case c == ':':
			shape.Members++
		case c == ',' && inObject&1 == 0:
			shape.Elements++
		}
	}
	return shape
}
