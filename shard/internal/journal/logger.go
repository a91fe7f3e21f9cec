package journal

import (
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// raftLogger sends raft's lines to our log, at the lowest level. Its warnings
// describe every normal start, and it has several errors a second for a replica
// that is down. What an operator must know, the shard logs once.
func raftLogger(logger *slog.Logger) hclog.Logger {
	intercept := hclog.NewInterceptLogger(&hclog.LoggerOptions{Level: hclog.Off})
	intercept.RegisterSink(&sink{logger.With("part", "raft")})
	return intercept
}

type sink struct{ logger *slog.Logger }

func (s *sink) Accept(_ string, _ hclog.Level, message string, args ...any) {
	s.logger.Debug(message, args...)
}
