package connections

import (
	"io"
	"strings"
	"testing"
	"time"

	"shortring/internal/testkit"
)

func TestATimeoutNeverEndsEarlyAndSeldomSetsTheTimer(t *testing.T) {
	var armed time.Time
	settings := 0
	d := deadline{arm: func(at time.Time) error {
		armed = at
		settings++
		return nil
	}}
	request := func(began, timeout time.Duration) {
		t.Helper()
		d.after(timeout)
		d.start(began)
		d.start(began + time.Hour) // A later read of the same request gets no more time.
		late := armed.Sub(started) - began - timeout
		if late < 0 || late > slack {
			t.Fatalf("a timeout of %v ends %v late", timeout, late)
		}
	}
	for began := time.Millisecond; began <= 10*slack; began += time.Millisecond {
		request(began, time.Second)
	}
	testkit.Equal(t, "settings of the timer", settings, 10)
	request(time.Minute, time.Second)
	request(time.Minute, linger)

	d.after(linger)
	testkit.Must(t, d.at(longAgo))
	d.start(time.Minute)
	testkit.Equal(t, "a fixed time replaces the timeout", armed, longAgo)
	request(time.Minute, linger)
}

func TestARequestThatTricklesInIsTimedOut(t *testing.T) {
	inBothSchemes(t, func(t *testing.T, secure bool) {
		t.Helper()
		s := startServer(t, secure, plenty, longTimeouts(), func(config *Config) { config.ReadTimeout = 200 * time.Millisecond })
		c := s.dial().send("GET / HTTP/1.1\r\nHost: x\r\nX: ")
		sent := 0
		for ; sent < MaxHeaderBytes/8; sent++ {
			if _, err := io.WriteString(c, "x"); err != nil {
				return
			}
			time.Sleep(5 * time.Millisecond)
		}
		t.Errorf("the server still reads after %d pieces", sent)
	})
}

func TestAClientThatStopsReadingIsTimedOut(t *testing.T) {
	s := startServer(t, false, plenty, longTimeouts(), func(config *Config) { config.WriteTimeout = 100 * time.Millisecond })
	c := s.dial().send(request("/endless"))
	status, err := c.replies.ReadString('\n')
	testkit.Must(t, err)
	testkit.Equal(t, "the reply has begun", strings.HasPrefix(status, "HTTP/1.1 200"), true)
	testkit.Eventually(t, "the server hangs up", func() bool { return s.usage().open == 0 })
}
