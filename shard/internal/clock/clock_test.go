package clock

import (
	"testing"
	"time"

	"shortring/internal/testkit"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

// machine is a node whose system clock is wrong by an offset that the test sets.
type machine struct {
	*Clock
	real      time.Time
	offset    time.Duration
	monotonic time.Duration
}

// newMachine returns a machine that has already run for age with a correct clock.
func newMachine(age time.Duration) *machine {
	m := &machine{real: time.Date(2030, time.June, 1, 0, 0, 0, 0, time.UTC)}
	m.Clock = New(m.read, State{Trusted: m.real})
	m.run(age)
	return m
}

func (m *machine) read() (time.Time, time.Duration) {
	return m.real.Add(m.offset), m.monotonic
}

func (m *machine) run(length time.Duration) {
	const step = 10 * time.Minute
	m.Read()
	for range length / step {
		m.real = m.real.Add(step)
		m.monotonic += step
		m.Read()
	}
}

func (m *machine) restart(off time.Duration) {
	saved := m.Read().State
	m.real = m.real.Add(off)
	m.monotonic = 0
	m.Clock = New(m.read, saved)
}

func (m *machine) wantSafe(t *testing.T, when string, want time.Time) {
	t.Helper()
	testkit.Equal(t, "the safe time "+when, m.Read().Safe(), want)
}

func TestClockThatIsPutRightWithinTheProbationLeavesNoTrace(t *testing.T) {
	for _, age := range []time.Duration{0, 6 * day, 30 * day} {
		for _, offset := range []time.Duration{2 * day, year, 6 * year} {
			m := newMachine(age)
			m.offset = offset
			for range 6 {
				m.run(day)
				m.wantSafe(t, "under a wrong clock", m.real)
				testkit.Equal(t, "doubted", m.Read().Doubted(), true)
				m.restart(0)
			}
			m.offset = 0
			for range 10 {
				m.run(day)
				testkit.Equal(t, "the trusted time afterwards", m.Read().Trusted, m.real)
			}
			testkit.Equal(t, "doubted afterwards", m.Read().Doubted(), false)
		}
	}
}

func TestNodeThatWasOffCatchesUpThoughItRestartsOftenAndBootsInThePast(t *testing.T) {
	m := newMachine(30 * day)
	m.restart(year)
	for range Probation/time.Hour + 1 {
		m.restart(0)
		m.offset = -50 * year
		m.Read()
		m.offset = 0
		m.run(time.Hour)
	}
	m.wantSafe(t, "after the probation", m.real)
	testkit.Equal(t, "doubted", m.Read().Doubted(), false)
}

func TestJumpDuringAProbationGetsItsOwn(t *testing.T) {
	m := newMachine(30 * day)
	m.restart(year)
	m.run(6 * day)
	m.offset = 6 * year
	m.run(6 * day)
	m.wantSafe(t, "after the first probation", m.real)
}

func TestSmallStepsDoNotAddUp(t *testing.T) {
	m := newMachine(30 * day)
	for range 100 {
		m.offset += tolerance / 2
		m.restart(0)
		m.run(10 * time.Minute)
	}
	m.wantSafe(t, "after many steps", m.real)
}

func TestJumpBackDestroysLessAndBackdatesNothing(t *testing.T) {
	m := newMachine(30 * day)
	m.offset = -6 * year
	m.run(6 * day)
	m.wantSafe(t, "under the wrong clock", m.real.Add(m.offset))
	testkit.Equal(t, "the stamp", m.Read().Stamp(), m.real)
	testkit.Equal(t, "doubted", m.Read().Doubted(), true)
	m.offset = 0
	m.wantSafe(t, "once it is put right", m.real)
}

func TestWrongTimeThatWasTrustedIsGivenUp(t *testing.T) {
	// A new machine trusts only the first time that it saw, and gives that up after tolerance. The time of a machine
	// that has run for 30 days has passed a probation, and takes another probation to give up.
	for age, timeout := range map[time.Duration]time.Duration{0: tolerance, 30 * day: Probation} {
		m := newMachine(age)
		m.real = m.real.Add(-year)
		m.run(timeout)
		testkit.Equal(t, "the stamp", m.Read().Stamp(), m.real)
		m.offset = year
		m.wantSafe(t, "at the next jump", m.real)
	}
}

func TestUnknownTimeComesFromAProbationOrAWitness(t *testing.T) {
	m := newMachine(0)
	m.Clock = New(m.read, State{})
	m.run(6 * day)
	m.wantSafe(t, "at first", time.Time{})
	m.run(day)
	m.wantSafe(t, "after the probation", m.real)

	m.Clock = New(m.read, State{})
	m.AdvanceTo(m.real.Add(year))
	testkit.Equal(t, "the trusted time, from a witness that is ahead", m.Read().Trusted, m.real)
}
