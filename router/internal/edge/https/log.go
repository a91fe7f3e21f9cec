package https

import (
	"context"
	"log/slog"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// linesPerMinute is for each message, since any visitor's handshake can cause one.
const linesPerMinute = 20

// zapOnto returns the kind of logger that certmagic takes.
func zapOnto(logger *slog.Logger) *zap.Logger {
	return zap.New(zapcore.NewSamplerWithOptions(slogCore{logger.With("part", "acme")}, time.Minute, linesPerMinute, 0))
}

type slogCore struct{ logger *slog.Logger }

// levelOf makes certmagic's account of each step a debug line.
func levelOf(level zapcore.Level) slog.Level {
	if level < zapcore.WarnLevel {
		return slog.LevelDebug
	}
	return slog.LevelWarn
}

func (c slogCore) Enabled(level zapcore.Level) bool {
	return c.logger.Enabled(context.Background(), levelOf(level))
}

func (c slogCore) With(fields []zapcore.Field) zapcore.Core {
	return slogCore{c.having(fields)}
}

func (c slogCore) having(fields []zapcore.Field) *slog.Logger {
	values, logger := zapcore.NewMapObjectEncoder(), c.logger
	for _, field := range fields {
		field.AddTo(values)
		logger = logger.With(field.Key, values.Fields[field.Key])
	}
	return logger
}

func (c slogCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	return checked.AddCore(entry, c)
}

func (c slogCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	c.having(fields).Log(context.Background(), levelOf(entry.Level), entry.Message)
	return nil
}

func (slogCore) Sync() error { return nil }
