package journal

import (
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// raftLogger sends raft's lines to our log. Its warnings describe every normal
// start, so only its errors are shown by default.
func raftLogger(logger *slog.Logger) hclog.Logger {
	intercept := hclog.NewInterceptLogger(&hclog.LoggerOptions{Level: hclog.Off})
	intercept.RegisterSink(&sink{logger.With("part", "raft")})
	return intercept
}

type sink struct{ logger *slog.Logger }

func (s *sink) Accept(_ string, level hclog.Level, message string, args ...any) {
	if level >= hclog.Error {
		s.logger.Error(message, args...)
	} else {
		s.logger.Debug(message, args...)
	}
}
