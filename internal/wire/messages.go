package wire

import (
	"encoding/binary"
	"encoding/json"
	"errors"

	"shortring/internal/link"
)

// Each call is a POST to one of these paths. Its answer is a sequence of frames, each a byte and a field. The last
// frame holds the call's outcome, so an answer that is cut short is never taken for a complete one.
const (
	getPath          = "/shard/get"
	peekPath         = "/shard/peek"
	replicatePath    = "/shard/replicate"
	putPath          = "/shard/put"
	listPath         = "/shard/list"
	watchPath        = "/shard/watch"
	statusPath       = "/shard/status"
	loosePath        = "/shard/loose"
	packPath         = "/shard/pack"
	dumpPath         = "/shard/dump"
	tallyPath        = "/shard/tally"
	summariesPath    = "/shard/summaries"
	statsPath        = "/shard/stats"
	tagsPath         = "/shard/tags"
	lossPath         = "/shard/loss"
	leasePath        = "/shard/lease"
	auditPath        = "/shard/audit"
	readRowsPath     = "/shard/rows"
	changeRowsPath   = "/shard/change"
	shardMirrorPath  = "/shard/mirror"
	takeTurnPath     = "/shard/take-turn"
	endTurnPath      = "/shard/end-turn"
	routerMirrorPath = "/router/mirror"
)

// A frame begins with one of these bytes.
const (
	partFrame = 'p' // The field is a part of the answer.
	endFrame  = 'e' // The field is the call's outcome.
)

func encodeKeys(keys []string) (message []byte) {
	for _, key := range keys {
		message = AppendField(message, key)
	}
	return message
}

func decodeKeys(message []byte) ([]string, error) {
	return decodeRows(message, 1, func(row [][]byte) (string, error) { return string(row[0]), nil })
}

// encodeFlag returns a field that is empty for false, and one byte for true.
func encodeFlag(flag bool) []byte {
	if flag {
		return []byte{1}
	}
	return nil
}

func encodeResults(results []Result) []byte {
	size := 0
	for _, result := range results {
		size += len(result.Data) + 2*binary.MaxVarintLen32
	}
	message := make([]byte, 0, size)
	for _, result := range results {
		message = AppendField(appendError(message, result.Err), result.Data)
	}
	return message
}

func decodeResults(message []byte) ([]Result, error) {
	return decodeRows(message, 2, func(row [][]byte) (Result, error) { return Result{Err: errorIn(row[0]), Data: row[1]}, nil })
}

// pageEnd holds the parts of a page other than its records.
type pageEnd struct {
	Next       *link.Position `json:"next"`
	Unreadable []string       `json:"unreadable"`
	Ranks      []int64        `json:"ranks"`
	Count      *Count         `json:"count,omitempty"`
	Progress
}

// encodePage encodes a page of a list as a message. Each record is encoded as a Write with no flag or audit events.
func encodePage(page Page) ([]byte, error) {
	var records []byte
	ranks := make([]int64, len(page.Records))
	for i, listed := range page.Records {
		var err error
		if records, err = appendWrite(records, Write{Record: listed.Record}); err != nil {
			return nil, err
		}
		ranks[i] = listed.Rank
	}
	end, err := json.Marshal(pageEnd{Next: page.Next, Unreadable: page.Unreadable, Ranks: ranks, Count: page.Count, Progress: page.Progress})
	return AppendField(AppendField(nil, records), end), err
}

func decodePage(message []byte) (Page, error) {
	rows, err := Fields(message, 2)
	if err != nil || len(rows) != 1 {
		return Page{}, errCutShort
	}
	var end pageEnd
	records, err := decodeRows(rows[0][0], writeFields, func(row [][]byte) (Listed, error) {
		record, err := link.Decode(string(row[0]), row[1])
		return Listed{Record: record}, err
	})
	err = errors.Join(err, json.Unmarshal(rows[0][1], &end))
	for i := range min(len(records), len(end.Ranks)) {
		records[i].Rank = end.Ranks[i]
	}
	return Page{Records: records, Next: end.Next, Unreadable: end.Unreadable, Count: end.Count, Progress: end.Progress}, err
}

func decodeRows[T any](message []byte, width int, decode func(row [][]byte) (T, error)) ([]T, error) {
	rows, err := Fields(message, width)
	values := make([]T, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		values[i], err = decode(rows[i])
	}
	return values, err
}
