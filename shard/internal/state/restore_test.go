package state

import (
	"errors"
	"testing"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/shard/internal/volume"
)

func TestDumpedRowOfAnUnknownTableIsTooNewAndNotDamaged(t *testing.T) {
	for key, want := range map[string]error{"\xefkey": format.ErrTooNew, table.AuditKey('k'): wire.ErrDumpDamaged} {
		giveRow := func(sink wire.DumpSink) error { return sink.Row(key, []byte("no event")) }
		s := openState(t, testkit.Dir(t), nil)
		s.catalog.Adopt(&cluster.Catalog{Version: cluster.Version{Revision: 1}})
		pullErr := s.Pull(t.Context(), func(sink wire.DumpSink) (wire.DumpEnd, error) {
			return wire.DumpEnd{}, giveRow(sink)
		})
		dir := testkit.Dir(t)
		_, restoreErr := cluster.FillFolder(dir, cluster.Identity{Prefix: "a"}, nil, func(folder *cluster.Folder) error {
			config := Config{Folder: folder, Catalog: &cluster.Copy{}, Volume: volume.New(dir, 0), Logger: testkit.Logger(t), Now: time.Now}
			_, err := Restore(t.Context(), config, giveRow)
			return err
		})
		for _, err := range []error{pullErr, restoreErr} {
			if !errors.Is(err, want) || errors.Is(err, format.ErrTooNew) == errors.Is(err, wire.ErrDumpDamaged) {
				t.Errorf("the row %q: %v, want only %v", key, err, want)
			}
		}
	}
}
