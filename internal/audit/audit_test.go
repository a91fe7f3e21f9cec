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
		if deed, err := Decode(data); err == nil && !bytes.Equal(deed.Encode(), data) {
			t.Errorf("%q comes back as %q", data, deed.Encode())
		}
		text := string(data)
		stored := Deed{Act: Act{User: text, Token: text, Kind: text, Action: text, Fields: text}, Subjects: []string{text}}.Encode()
		if deed, err := Decode(stored); err != nil || len(deed.Subjects) != 1 {
			t.Errorf("a deed of %q reads as %+v, %v", text, deed, err)
		}
	})
}
