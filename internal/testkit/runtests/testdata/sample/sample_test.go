// Package sample has a test for each outcome that runtests must report.
package sample

import (
	"os"
	"testing"

	"shortring/internal/testkit"
)

func TestPasses(t *testing.T) {
	t.Log("chatter")
}

func TestFails(t *testing.T) {
	t.Error("the wrong answer")
}

func TestExits(t *testing.T) {
	t.Log("last words")
	os.Exit(3)
}

func TestSkipsForAProgram(t *testing.T) {
	t.Setenv("CI", "")
	t.Setenv("PATH", "")
	testkit.Program(t, "zbarimg")
}

func TestSkipsItsCases(t *testing.T) {
	t.Run("one", TestSkipsForAProgram)
	t.Run("two", TestSkipsForAProgram)
}

func TestSkipsForData(t *testing.T) {
	t.Setenv("CI", "")
	testkit.Corpus(t, "nowhere/file")
}
