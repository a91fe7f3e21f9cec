package analytics

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"shortring/internal/clicks"
	"shortring/internal/cluster"
	"shortring/internal/pace"
)

// spoolSuffix turns Config.Spool into the name of the folder.
const spoolSuffix = ".d"

var errNoSpool = errors.New("this router has no data folder")

// SpoolTrouble describes the spool's faults. Its zero value means that there are none.
type SpoolTrouble struct {
	// Damaged is true if some saved batches could not be read when the router started.
	Damaged bool
	// Failing is true while there are unsent batches that cannot be saved.
	Failing bool
}

// spool is the folder that keeps unsent batches through a crash or a stop. Each file holds one segment of a backlog,
// and is named by an increasing number. A saved batch keeps its sender and sequence number, so a shard that has already
// counted it does not count it again. A spool is safe for concurrent use, as long as only one goroutine uses each file.
type spool struct {
	config     Config
	lastNumber atomic.Uint64

	mu      sync.Mutex
	damaged bool
	// failing holds the prefixes whose last save failed.
	failing map[byte]bool
}

func (s *spool) dir() string {
	return s.config.Spool + spoolSuffix
}

func (s *spool) path(number uint64) string {
	return filepath.Join(s.dir(), fmt.Sprintf("%020d", number))
}

func (s *spool) newNumber() uint64 {
	return s.lastNumber.Add(1)
}

// load returns the segments that earlier runs have left, oldest first.
func (s *spool) load() (segments []*segment) {
	if s.config.Spool == "" {
		return nil
	}
	files, err := os.ReadDir(s.dir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.reportDamage(s.dir(), err)
	}
	for _, file := range files {
		path := filepath.Join(s.dir(), file.Name())
		number, err := strconv.ParseUint(file.Name(), 10, 64)
		if err != nil || path != s.path(number) {
			if strings.HasSuffix(path, ".new") {
				_ = os.Remove(path) // A crash left this temporary file, and nothing reads it.
			}
			continue
		}
		s.lastNumber.Store(number)
		batches := s.read(path, decodeRecords)
		if len(batches) > 0 {
			segments = append(segments, &segment{
				number: number, batches: batches, saved: len(batches), onDisk: true, closed: true,
			})
		}
	}
	return append(segments, s.convertSingleFile()...)
}

// read returns a file's intact batches, and reports any damage. It removes a file that has none. It returns nothing if
// a batch is so old that a shard could no longer recognise it as a duplicate.
func (s *spool) read(path string, decode func([]byte) spoolContent) []clicks.Batch {
	data, err := os.ReadFile(path)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			s.reportDamage(path, err)
		}
		return nil
	}
	content := decode(data)
	if content.damagedBytes > 0 {
		s.reportDamage(path, fmt.Errorf("%d of its %d bytes fail their checksum", content.damagedBytes, len(data)))
	}
	if content.truncated {
		s.config.Logger.Warn("a file of saved clicks is cut short, as by a crash during a write; its last clicks are lost", "file", path)
	}
	if len(content.batches) == 0 {
		_ = os.Remove(path) // If this fails, the next start only reports the file again.
	}
	now := s.config.Clock()
	tooOld := func(batch clicks.Batch) bool { return now.Sub(batch.Made.Start()) > clicks.SendersKept }
	if slices.ContainsFunc(content.batches, tooOld) {
		// Keep the file, because the batches may only seem old to a clock that is wrong.
		s.config.Logger.Warn("some saved clicks are not sent, since they are too old for a shard to know whether it has counted them; "+
			"if the clock is wrong, set it and restart, and otherwise remove the file", "file", path)
		return nil
	}
	return content.batches
}

// convertSingleFile moves the batches from the single file of an earlier release into the spool's folder, and returns
// their segments. If it is interrupted, the next start repeats it, and the shards ignore the duplicate batches.
func (s *spool) convertSingleFile() (segments []*segment) {
	var err error
	byPrefix := map[byte]*segment{}
	for _, batch := range s.read(s.config.Spool, decodeSingleFile) {
		if byPrefix[batch.Prefix] == nil {
			byPrefix[batch.Prefix] = &segment{number: s.newNumber(), closed: true}
			segments = append(segments, byPrefix[batch.Prefix])
		}
		byPrefix[batch.Prefix].batches = append(byPrefix[batch.Prefix].batches, batch)
	}
	for _, converted := range segments {
		err = errors.Join(err, s.save(converted))
	}
	if len(segments) > 0 && err == nil {
		_ = os.Remove(s.config.Spool)
	}
	return segments
}

// save makes all of a segment's batches durable. It appends the unsaved batches to the segment's file, or replaces the
// file if none of the batches is saved yet.
func (s *spool) save(seg *segment) (err error) {
	switch {
	case seg.saved == len(seg.batches):
		return nil
	case s.config.Spool == "":
		return errNoSpool
	case seg.saved == 0:
		seg.onDisk = true
		err = s.replace(seg.number, encodeRecords(seg.batches))
	default:
		err = s.appendTo(seg.number, encodeRecords(seg.batches[seg.saved:]))
	}
	seg.saved = len(seg.batches)
	if err != nil {
		seg.saved = 0 // The file may end in half a record, so the next save replaces it.
	}
	return err
}

func (s *spool) replace(number uint64, data []byte) error {
	err := os.Mkdir(s.dir(), 0o750)
	if err == nil {
		err = cluster.SyncDir(filepath.Dir(s.dir()))
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return cluster.WriteFile(s.path(number), data)
}

func (s *spool) appendTo(number uint64, data []byte) error {
	file, err := os.OpenFile(s.path(number), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, pace.Sync(file), file.Close())
}

// remove deletes the file of a segment whose batches have all been answered.
func (s *spool) remove(seg *segment) {
	if seg.onDisk {
		// If this fails, the next start sends the batches again, and the shard ignores them as duplicates.
		_ = os.Remove(s.path(seg.number))
	}
}

func (s *spool) reportDamage(path string, cause error) {
	s.config.Logger.Error("some saved clicks are damaged, and are lost; all others will be sent", "file", path, "cause", cause)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.damaged = true
	s.announce()
}

// reportSave records whether the prefix's last save failed. It logs only the first of consecutive failures.
func (s *spool) reportSave(prefix byte, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	failed := err != nil && !errors.Is(err, errNoSpool)
	if failed == s.failing[prefix] {
		return
	}
	if failed {
		s.config.Logger.Error("the clicks that wait for a shard cannot be saved, so a crash would lose them",
			"prefix", string(prefix), "cause", err)
		s.failing[prefix] = true
	} else {
		delete(s.failing, prefix)
	}
	s.announce()
}

// announce passes the spool's current faults to Config.AnnounceSpool. The caller must hold mu.
func (s *spool) announce() {
	if s.config.AnnounceSpool != nil {
		s.config.AnnounceSpool(SpoolTrouble{Damaged: s.damaged, Failing: len(s.failing) > 0})
	}
}

func (s *spool) trouble() SpoolTrouble {
	s.mu.Lock()
	defer s.mu.Unlock()
	return SpoolTrouble{Damaged: s.damaged, Failing: len(s.failing) > 0}
}
