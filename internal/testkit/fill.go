package testkit

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"time"
)

// awkwardTexts are what an encoder of JSON must escape, or might wrongly escape.
var awkwardTexts = []string{`"`, `\`, "\n", "\t", "\x00", "\x7f", "<&>", "é", "😀", "\u2028", "\u2029", "\ufffd", "\xff", "\xe2\x80"}

// awkwardTimes are in other zones than UTC, or have no form in JSON.
var awkwardTimes = []time.Time{
	time.Unix(0, 1).In(time.FixedZone("", -90*60)), time.Time{}.In(time.FixedZone("", 3600)),
	time.Unix(0, 0).In(time.FixedZone("", 25*3600)), time.Date(10_000, 1, 1, 0, 0, 0, 0, time.UTC),
}

// FillAtRandom sets exported fields of a struct, at any depth, to random values, of which some are awkward. Each field
// is set with a chance of one in oneIn. It finds the fields by reflection, so a test that uses it covers new ones too.
func FillAtRandom[T any](random *rand.Rand, into *T, oneIn int) {
	fillAtRandom(random, reflect.ValueOf(into).Elem(), oneIn)
}

func fillAtRandom(random *rand.Rand, value reflect.Value, oneIn int) {
	awkward := random.IntN(8) == 0
	if value.Type() == reflect.TypeFor[time.Time]() {
		at := time.Unix(random.Int64N(1<<32), random.Int64N(3)*123_456_000).UTC()
		if awkward {
			at = awkwardTimes[random.IntN(len(awkwardTimes))]
		}
		value.Set(reflect.ValueOf(at))
		return
	}
	switch {
	case value.CanInt():
		value.SetInt(int64(random.Uint64()) >> random.IntN(64))
	case value.CanUint():
		value.SetUint(random.Uint64() >> random.IntN(64))
	case value.Kind() == reflect.Bool:
		value.SetBool(true)
	case value.Kind() == reflect.String && awkward:
		value.SetString("a" + awkwardTexts[random.IntN(len(awkwardTexts))])
	case value.Kind() == reflect.String:
		value.SetString(strconv.FormatUint(random.Uint64(), 36))
	case value.Kind() == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fillAtRandom(random, value.Elem(), oneIn)
	case value.Kind() == reflect.Slice:
		length := random.IntN(3)
		value.Set(reflect.MakeSlice(value.Type(), length, length))
		for i := range length {
			fillAtRandom(random, value.Index(i), oneIn)
		}
	case value.Kind() == reflect.Struct:
		for field, part := range value.Fields() {
			if field.IsExported() && (field.Anonymous || random.IntN(oneIn) == 0) {
				fillAtRandom(random, part, oneIn)
			}
		}
	default:
		panic("FillAtRandom cannot fill a " + value.Type().String())
	}
}

// jsonPieces are what MangleJSON puts into a document.
var jsonPieces = []string{
	"", " ", "\n", "\f", ",", ":", `"`, `\`, `\u0041`, "{", "}", "[", "]", "0", "9", "-", ".5", "e1", "null", "X", "\x01", "\xff",
}

// MangleJSON returns a copy of a document with one small change, which may or may not leave it valid.
func MangleJSON(random *rand.Rand, document []byte) []byte {
	from := random.IntN(len(document) + 1)
	to := min(from+random.IntN(2), len(document))
	return slices.Concat(document[:from], []byte(jsonPieces[random.IntN(len(jsonPieces))]), document[to:])
}
