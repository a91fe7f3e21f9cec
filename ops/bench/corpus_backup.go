//go:build linux

package main

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
)

// These parts of a backup are described in docs/backup.md.
const (
	backupHeader       = `{"format":"shortring backup","version":1,"id":%q,"cluster":%q,"began":%q}` + "\n"
	backupFooter       = `{"prefixes":["a"]}` + "\n"
	backupTrailerStart = "\x50\x2a\x4d\x18\x20\x00\x00\x00"
	backupWindowBytes  = 4 << 20
)

// emptyCluster is a cluster that has users and no links.
type emptyCluster struct {
	id     string
	owners []string
	// dump is a dump of its root. It has the catalog and the accounts, in the format of the binary that made them.
	dump io.Reader
}

// writeBackup writes the backup that a cluster would have if it also held the corpus.
func (c *corpus) writeBackup(to io.Writer, of emptyCluster, urls *urlMaker) error {
	sum := sha256.New()
	compressed, err := zstd.NewWriter(io.MultiWriter(to, sum),
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(backupWindowBytes))
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(compressed, backupHeader, cluster.NewID(), of.id, c.end.Format(time.RFC3339)); err != nil {
		return err
	}
	if err := c.writeDump(compressed, of, urls); err != nil {
		return err
	}
	_, err = io.WriteString(compressed, backupFooter)
	if err := errors.Join(err, compressed.Close()); err != nil {
		return err
	}
	_, err = to.Write(sum.Sum([]byte(backupTrailerStart)))
	return err
}

func (c *corpus) writeDump(to io.Writer, of emptyCluster, urls *urlMaker) error {
	dump := wire.NewDumpWriter(to)
	end, err := wire.ReadDump(bufio.NewReader(of.dump), wire.DumpSink{
		Begin: func(header wire.DumpHeader) error {
			header.Records += int64(c.size)
			header.Totals = nil
			if err := dump.Begin(header); err != nil {
				return err
			}
			return c.eachClickRow(dump.AddRow)
		},
		Row: dump.AddRow,
		Add: dump.Add,
	})
	if err != nil {
		return err
	}
	err = c.eachRecord(urls, of.owners, func(record link.Record) error {
		data, err := record.Encode()
		if err != nil {
			return err
		}
		return dump.Add(record.Key, data)
	})
	if err != nil {
		return err
	}
	return dump.End(end.Ahead)
}
