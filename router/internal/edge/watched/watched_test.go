package watched

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"shortring/internal/testkit"
)

func parseNumber(content []byte) (*int, error) {
	number, err := strconv.Atoi(string(content))
	return &number, err
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestABadVersionLeavesTheOldInForce(t *testing.T) {
	path := filepath.Join(testkit.Dir(t), "number")
	replace := func(content string) {
		testkit.Must(t, os.WriteFile(path+".new", []byte(content), 0o600))
		testkit.Must(t, os.Rename(path+".new", path))
	}
	replace("1")
	file, err := Open(path, 8, parseNumber)
	testkit.Must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	log := make(logLines, 8)
	go file.Watch(ctx, slog.New(slog.NewTextHandler(log, nil)))

	for _, step := range []struct {
		content, logged string
		want            int
	}{{"two", "invalid syntax", 1}, {"123456789", "over the limit", 1}, {"3", "read again", 3}} {
		replace(step.content)
		testkit.Eventually(t, "the change is logged", func() bool { return len(log) > 0 })
		line := <-log
		testkit.Equal(t, line, strings.Contains(line, step.logged), true)
		testkit.Equal(t, "the number", *file.Current(), step.want)
	}
}
