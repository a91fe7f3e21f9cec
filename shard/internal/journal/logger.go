package journal

import (
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// raftLogger returns a logger that passes all of raft's messages to logger at debug level. raft warns during every
// normal start, and logs several errors a second while a replica is down. The shard itself logs, once, what an operator
// needs to know.
func raftLogger(logger *slog.Logger) hclog.Logger {
	intercept := hclog.NewInterceptLogger(&hclog.LoggerOptions{Level: hclog.Off})
	intercept.RegisterSink(&sink{logger.With("part", "raft")})
	return intercept
}

type sink struct{ logger *slog.Logger }

func (s *sink) Accept(_ string, _ hclog.Level, message string, args ...any) {
	s.logger.Debug(message, args...)
}
