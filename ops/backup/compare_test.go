package backup

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

func TestCompareFindsAllThatTheNewerBackupLacks(t *testing.T) {
	about := record("about", 2, "about")
	blog := record("blog", 1, "blog")
	both := []link.Record{about, blog}
	clicked := map[string]byte{"blog": 3}
	older := writeBackup(t, []string{"a"}, dump{prefix: "a", records: both, clicks: clicked, created: []string{"blog", "blog"}})
	for name, c := range map[string]struct {
		// newer holds the dumps of the newer backup. The last one becomes the root's.
		newer []dump
		// want is the end of the only sentence that is expected, or "" if nothing is missing.
		want string
	}{
		"the same": {
			newer: []dump{{records: both, clicks: clicked, created: []string{"blog", "blog"}}},
		},
		"more of each": {
			newer: []dump{
				{records: []link.Record{record("about", 3, "x"), blog, record("c", 1, "c")}, clicks: map[string]byte{"blog": 4}},
			},
		},
		"a link is erased": {
			newer: []dump{{records: []link.Record{about, {Key: "blog", Revision: 2, State: link.Erased}}}},
		},
		"a prefix is handed over": {
			newer: []dump{{prefix: "b", records: both[1:], clicks: clicked}, {records: both[:1]}},
		},
		"audit events have aged out": {
			newer: []dump{{records: both, clicks: clicked, auditFrom: new(noon.Add(time.Hour))}},
		},
		"a loss is accepted": {
			newer: []dump{{records: both, auditFrom: &noon, lostAt: noon}},
		},

		"all audit events": {
			newer: []dump{{records: both, clicks: clicked, auditFrom: &noon}},
			want:  "audit entries that the new backup lacks: 2",
		},
		"only another prefix's loss is accepted": {
			newer: []dump{{prefix: "b", records: both[1:]}, {records: both[:1], lostAt: noon}},
			want:  "clicks of these links: blog",
		},
		"another link in its place": {
			newer: []dump{{records: []link.Record{blog, record("c", 1, "c")}, clicks: clicked}},
			want:  "older form: about",
		},
		"an edit is undone": {
			newer: []dump{{records: []link.Record{record("about", 1, "about"), blog}, clicks: clicked}},
			want:  "older form: about",
		},
		"a key is given out again": {
			newer: []dump{{records: []link.Record{about, record("blog", 1, "other")}, clicks: clicked}},
			want:  "older form: blog",
		},
		"a record is damaged": {
			newer: []dump{{records: []link.Record{about, {Key: "blog"}}, clicks: clicked}},
			want:  "older form: blog",
		},
		"fewer clicks": {
			newer: []dump{{records: both, clicks: map[string]byte{"blog": 2}}},
			want:  "clicks of these links: blog",
		},
		"a later audit event": {
			newer: []dump{{records: both, clicks: clicked, created: []string{"blog"}}},
			want:  "audit entries that the new backup lacks: 1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.newer[len(c.newer)-1].prefix = "a"
			var listed []string
			for _, one := range c.newer {
				listed = append(listed, one.prefix)
			}
			newer := writeBackup(t, listed, c.newer...)
			missing, err := compareInPartitions(t.Context(), bytes.NewReader(older), bytes.NewReader(newer), testkit.Dir(t), 3)
			testkit.Must(t, err)
			if c.want == "" && len(missing) > 0 || c.want != "" && (len(missing) != 1 || !strings.HasSuffix(missing[0], c.want)) {
				t.Errorf("got %q, want %q", missing, c.want)
			}
		})
	}
	truncated := older[:len(older)-1]
	_, err := compareInPartitions(t.Context(), bytes.NewReader(truncated), bytes.NewReader(older), testkit.Dir(t), 1)
	testkit.Equal(t, "an older backup that is cut short is not whole", errors.Is(err, ErrNotIntact), true)
}

func TestDumpOfAnEarlierReleaseIsBehindIfItsTimeIsOld(t *testing.T) {
	for complete, want := range map[time.Time]bool{{}: true, noon.Add(-time.Hour): true, noon.Add(-time.Second): false} {
		testkit.Equal(t, "behind at "+complete.String(), isBehind(wire.DumpHeader{Complete: complete}, noon), want)
	}
}
