package rest_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/router"
)

// scriptedDumps is a shard whose dumps a test writes.
type scriptedDumps struct {
	wire.Shard
	write func(*wire.DumpWriter) error
}

func (s scriptedDumps) Dump(_ context.Context, _ wire.DumpRequest, to io.Writer) error {
	return s.write(wire.NewDumpWriter(to))
}

func dumping(write func(*wire.DumpWriter) error) func(*router.Config) {
	return func(config *router.Config) { config.Nodes.Local = scriptedDumps{config.Nodes.Local, write} }
}

func readDump(body string) (keys []string, err error) {
	_, err = wire.ReadDump(bufio.NewReader(strings.NewReader(body)), wire.DumpSink{
		Begin: func(wire.DumpHeader) error { return nil },
		Add:   func(key string, _ []byte) error { keys = append(keys, key); return nil },
	})
	return keys, err
}

func TestDumpHasEveryKeyAndTheCatalogLast(t *testing.T) {
	admin := start(t)
	admin.create(aliased("about"))
	admin.create(aliased("9-parked"))
	keys, err := readDump(admin.call("GET /prefixes/a/dump", "").Body)
	testkit.Must(t, err)
	// A backup relies on this order, with the catalog last, to notice a handover.
	sameList(t, "keys", keys, "about", "9-parked", "=catalog")
	admin.call("GET /prefixes/b/dump", "").refused(http.StatusNotFound, "prefix", "parked")
	admin.call("GET /prefixes/ab/dump", "").refused(http.StatusBadRequest, "prefix", "one character")
}

func TestDumpThatFailsSaysWhy(t *testing.T) {
	var begins atomic.Bool
	admin := start(t, dumping(func(dump *wire.DumpWriter) (err error) {
		if begins.Load() {
			err = dump.Begin(wire.DumpHeader{Prefix: "a"})
		}
		return errors.Join(err, errors.New("the disk is gone"))
	}))
	admin.call("GET /prefixes/a/dump", "").refused(http.StatusServiceUnavailable, "", "the disk is gone")
	begins.Store(true)
	if _, err := readDump(admin.call("GET /prefixes/a/dump", "").Body); !errors.Is(err, wire.ErrDumpAborted) || !strings.Contains(err.Error(), "the disk is gone") {
		t.Errorf("got %v", err)
	}
}

func TestDumpsAreBoundedAndEndWithTheirReaderOrTheRouter(t *testing.T) {
	var running atomic.Int64
	var unread []io.ReadCloser
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	t.Run("until the shutdown", func(t *testing.T) {
		admin := start(t, dumping(func(dump *wire.DumpWriter) error {
			running.Add(1)
			defer running.Add(-1)
			err := dump.Begin(wire.DumpHeader{Prefix: "a"})
			for data := make([]byte, 64<<10); err == nil; {
				err = dump.Add("key", data)
			}
			return err
		}))
		for range 4 {
			body, err := admin.node.Client.Dump(ctx, "a")
			testkit.Must(t, err)
			unread = append(unread, body)
		}
		if _, err := admin.node.Client.Dump(ctx, "a"); err == nil || !strings.Contains(err.Error(), "its limit") {
			t.Fatalf("a fifth dump: got %v", err)
		}
		testkit.Must(t, unread[0].Close())
		testkit.Eventually(t, "there is room for another", func() bool {
			_, err := admin.node.Client.Dump(ctx, "a")
			return err == nil
		})
		// One reader keeps up, so that only the shutdown can end its dump.
		go func() { _, _ = io.Copy(io.Discard, unread[1]) }()
	})
	testkit.Equal(t, "dumps that outlive the router", running.Load(), 0)
}

func TestLastBackupNeverGoesBackOrAhead(t *testing.T) {
	admin := start(t)
	record := func(began time.Time) time.Time {
		admin.call("POST /backups", toJSON(api.Backup{Began: began})).is(http.StatusNoContent)
		return *decode[api.Status](admin.call("GET /status", ""), http.StatusOK).LastBackup
	}
	yesterday := time.Now().Add(-24 * time.Hour).UTC()
	testkit.Equal(t, "the first", record(yesterday).Equal(yesterday), true)
	testkit.Equal(t, "after an older one", record(yesterday.Add(-time.Hour)).Equal(yesterday), true)
	ahead := record(yesterday.AddDate(1, 0, 0))
	testkit.Equal(t, "after one from the future", ahead.After(yesterday) && !ahead.After(admin.node.Now()), true)
	admin.call("POST /backups", `{}`).refused(http.StatusBadRequest, "began", "must be a time")
	admin.call("POST /backups", `{"began": "yesterday"}`).is(http.StatusBadRequest)
}
