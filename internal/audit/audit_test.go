package audit

import (
	"bytes"
	"testing"
)

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"u t link edit title,tags\nk1\nk2", "  link delete \nk", "u t link create", "\n", ""} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if event, err := Decode(data); err == nil && !bytes.Equal(event.Encode(), data) {
			t.Errorf("%q comes back as %q", data, event.Encode())
		}
		text := string(data)
		stored := Event{Act: Act{User: text, Token: text, Kind: text, Action: text, Fields: text}, Subjects: []string{text}}.Encode()
		if event, err := Decode(stored); err != nil || len(event.Subjects) != 1 {
			t.Errorf("an event of %q reads as %+v, %v", text, event, err)
		}
	})
}
