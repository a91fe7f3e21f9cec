package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
)

// canAsk reports whether the command may ask a question: standard input is a terminal, and --json is not set.
func (out *output) canAsk() bool {
	return isTerminal(os.Stdin) && !out.json
}

// askToGoAhead asks the user for confirmation. It returns an error unless the answer is "yes".
func (out *output) askToGoAhead(ctx context.Context) error {
	fmt.Fprint(out.stderr, "Type yes to go ahead: ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- answer
	}()
	select {
	case answer := <-answers:
		if strings.EqualFold(strings.TrimSpace(answer), "yes") {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("nothing was changed")
}
