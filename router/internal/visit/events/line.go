package events

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"shortring/internal/clicks"
)

var nameFields = [clicks.Dimensions]string{
	clicks.Country: `,"country":`, clicks.Referrer: `,"referrer":`,
	clicks.Device: `,"device":`, clicks.Browser: `,"browser":`, clicks.System: `,"system":`, clicks.Branch: `,"branch":`,
}

// appendLine appends the event as one line of JSON, whose fields are the columns of ops/clickhouse/schema.sql. It
// avoids encoding/json, because reflection would slow the worker that counts clicks. 64-bit numbers are written as
// strings, because many JSON readers would round them.
func appendLine(line []byte, event *clicks.Event) []byte {
	line = appendHex(append(line, `{"id":"`...), uint64(event.Source))
	line = strconv.AppendUint(append(line, '-'), event.Number, 10)
	line = strconv.AppendInt(append(line, `","time":`...), event.Time.Unix(), 10)
	line = strconv.AppendInt(append(line, `,"millisecond":`...), int64(event.Time.Nanosecond())/int64(time.Millisecond), 10)
	key, domain, _ := strings.Cut(event.Key, "=")
	line = appendText(append(line, `,"domain":`...), domain)
	line = appendText(append(line, `,"key":`...), key)
	if event.Bot {
		line = append(line, `,"bot":1,"visitor":"`...)
	} else {
		line = append(line, `,"bot":0,"visitor":"`...)
	}
	if event.Visitor != 0 {
		line = appendHex(line, event.Visitor)
	}
	line = append(line, '"')
	for dimension, name := range event.Names {
		line = appendText(append(line, nameFields[dimension]...), name)
	}
	return append(line, "}\n"...)
}

func appendHex(line []byte, number uint64) []byte {
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], number)
	return hex.AppendEncode(line, raw[:])
}

// appendText appends text as a JSON string. It uses encoding/json only for text that is not plain ASCII or needs
// escapes.
func appendText(line []byte, text string) []byte {
	for i := range len(text) {
		c := text[i]
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(text) // Marshal cannot fail for a string.
			return append(line, quoted...)
		}
	}
	return append(append(append(line, '"'), text...), '"')
}
