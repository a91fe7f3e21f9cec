package wire

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"
)

// sendTimeout is how long sending one part of a stream may block. It ends a stream whose reader has stopped reading.
const sendTimeout = 30 * time.Second

// Serve adds the shard's calls to a node's handlers. When the context ends, change streams and dumps end too. Other
// calls are left to finish.
func Serve(streams context.Context, mux *http.ServeMux, shard Shard) {
	for path, read := range map[string]func(context.Context, []string) ([]Result, error){
		getPath: shard.Get, peekPath: shard.Peek, summariesPath: shard.Summaries,
	} {
		handleCall(mux, path, func(ctx context.Context, message []byte) ([]byte, error) {
			keys, err := decodeKeys(message)
			if err != nil {
				return nil, err
			}
			results, err := read(ctx, keys)
			return encodeResults(results), err
		})
	}
	handleCall(mux, replicatePath, shard.Replicate)
	handleCall(mux, putPath, func(ctx context.Context, message []byte) ([]byte, error) {
		writes, err := decodeWrites(message)
		if err != nil {
			return nil, err
		}
		results, err := shard.Put(ctx, writes)
		return encodeResults(results), err
	})
	handleCall(mux, listPath, func(ctx context.Context, message []byte) ([]byte, error) {
		var query Query
		if err := json.Unmarshal(message, &query); err != nil {
			return nil, err
		}
		page, err := shard.List(ctx, query)
		if err != nil {
			return nil, err
		}
		return encodePage(page)
	})
	handleCall(mux, tallyPath, func(ctx context.Context, message []byte) ([]byte, error) {
		batches, err := DecodeBatches(message)
		if err != nil {
			return nil, err
		}
		results, err := shard.Tally(ctx, batches)
		return encodeResults(results), err
	})
	handleJSON(mux, statsPath, shard.Stats)
	handleJSON(mux, tagsPath, shard.Tags)
	handleJSON(mux, lossPath, func(ctx context.Context, note LossNote) (struct{}, error) {
		return struct{}{}, shard.NoteLoss(ctx, note)
	})
	serveTables(streams, mux, shard)
	serveCatalogTurns(mux, shard)
	handleJSON(mux, leasePath, shard.Lease)
	handleJSON(mux, auditPath, shard.Audit)
	handleJSON(mux, statusPath, func(ctx context.Context, _ struct{}) (Status, error) { return shard.Status(ctx) })
	handleCall(mux, loosePath, func(ctx context.Context, key []byte) ([]byte, error) {
		loose, err := shard.Loose(ctx, string(key))
		return encodeFlag(loose), err
	})
	handleCall(mux, packPath, func(ctx context.Context, _ []byte) ([]byte, error) {
		return nil, shard.Pack(ctx)
	})
	handleStream(streams, mux, watchPath, func(ctx context.Context, _ []byte, out sender) error {
		return shard.Watch(ctx, func(news News) error {
			_, err := out.Write(encodeNews(news))
			return err
		})
	})
	handleStream(streams, mux, dumpPath, func(ctx context.Context, message []byte, out sender) error {
		var request DumpRequest
		if err := json.Unmarshal(message, &request); err != nil {
			return err
		}
		return shard.Dump(ctx, request, out)
	})
}

func handleJSON[Question, Answer any](mux *http.ServeMux, path string, answer func(context.Context, Question) (Answer, error)) {
	handleCall(mux, path, func(ctx context.Context, message []byte) ([]byte, error) {
		var question Question
		if err := json.Unmarshal(message, &question); err != nil {
			return nil, err
		}
		result, err := answer(ctx, question)
		if err != nil {
			return nil, err
		}
		return json.Marshal(result)
	})
}

func handleCall(mux *http.ServeMux, path string, answer func(context.Context, []byte) ([]byte, error)) {
	mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		message, err := io.ReadAll(r.Body)
		if err == nil {
			message, err = answer(r.Context(), message)
		}
		var frames []byte
		if err == nil {
			frames = AppendField([]byte{partFrame}, message)
		}
		frames = appendError(append(frames, endFrame), err)
		// A known length lets the answer go out in one write.
		w.Header().Set("Content-Length", strconv.Itoa(len(frames)))
		w.Header()["Date"] = nil
		w.Header()["Content-Type"] = nil
		_, _ = w.Write(frames) // If the write fails, the calling node sees a broken answer.
	})
}

func handleStream(streams context.Context, mux *http.ServeMux, path string, answer func(context.Context, []byte, sender) error) {
	mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(streams, cancel)()
		// The connection is not used again, since the write deadline that the stream sets would still apply to it.
		w.Header().Set("Connection", "close")
		message, err := io.ReadAll(r.Body)
		if err == nil {
			err = answer(ctx, message, sender{to: w, control: http.NewResponseController(w)})
		}
		_, _ = w.Write(appendError([]byte{endFrame}, err)) // The caller sees any failure.
	})
}

type sender struct {
	to      io.Writer
	control *http.ResponseController
}

// Write sends one part of an answer, and flushes it.
func (s sender) Write(part []byte) (int, error) {
	err := s.control.SetWriteDeadline(time.Now().Add(sendTimeout))
	if err == nil {
		_, err = s.to.Write(AppendField([]byte{partFrame}, part))
	}
	if err != nil {
		return 0, err
	}
	return len(part), s.control.Flush()
}
