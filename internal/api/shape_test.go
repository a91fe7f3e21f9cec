package api

import (
	"strings"
	"testing"

	"shortring/internal/testkit"
)

func TestShapeCountsOnlyStructure(t *testing.T) {
	for text, want := range map[string]Shape{
		`[{}, {}]`: {},
		"\ufeff " + `{"a": [{}, {"b": 1, "c": [1, 2]}], "d": 2}`: {Objects: 3, Members: 4, Elements: 4},
		`{"a": "{[,:\"{[,:\\", "b": [1]}`:                        {Objects: 1, Members: 2, Elements: 1},
	} {
		testkit.Equal(t, text, ShapeOf([]byte(text)), want)
	}
}

func TestCheckingABodyOfEscapesTakesNoMemory(t *testing.T) {
	body := []byte(`{"a": "` + strings.Repeat(`\n\\ud800\ud83d\ude00`, 1000) + `"}`)
	testkit.Equal(t, "allocations", testing.AllocsPerRun(10, func() { testkit.Must(t, CheckBody(body)) }), 0)
	for _, half := range []string{`\ud83d`, `\uDE00\ud83d`, `\ud83d\n`, `\\\ud83dx`} {
		testkit.Equal(t, half+" is refused", CheckBody([]byte(`{"a": "`+half+`"}`)) != nil, true)
	}
}
