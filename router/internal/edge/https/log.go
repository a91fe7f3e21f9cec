package https

import (
	"context"
	"log/slog"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// linesPerMinute limits how often each distinct message is logged, because any visitor's handshake can cause a message.
const linesPerMinute = 20

// newZapLogger returns a zap logger, which certmagic requires, that writes to the given slog logger.
func newZapLogger(logger *slog.Logger) *zap.Logger {
	return zap.New(zapcore.NewSamplerWithOptions(slogCore{logger.With("part", "acme")}, time.Minute, linesPerMinute, 0))
}

type slogCore struct{ logger *slog.Logger }

// levelOf maps a zap level to a slog level. certmagic's progress messages become debug lines, and its warnings and
// errors become warnings.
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
	return slogCore{c.withFields(fields)}
}

func (c slogCore) withFields(fields []zapcore.Field) *slog.Logger {
	values := zapcore.NewMapObjectEncoder()
	logger := c.logger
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
	c.withFields(fields).Log(context.Background(), levelOf(entry.Level), entry.Message)
	return nil
}

func (slogCore) Sync() error { return nil }
