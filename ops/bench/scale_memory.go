//go:build linux

package main

import (
	"context"
)

// notePeak updates peakMiB from the running process. It must be called before the process ends, because the kernel's
// record of the peak ends with it.
func (n *scaleNode) notePeak() error {
	mib, err := n.peakResidentMiB()
	n.peakMiB = max(n.peakMiB, mib)
	return err
}

func (s *scale) measureMemory(context.Context) error {
	if err := s.node.notePeak(); err != nil {
		return err
	}
	s.report.add(figure{name: "peak resident memory, over all of the above", unit: mebibytes, ours: s.node.peakMiB, target: atMost(512)})
	s.node.peakMiB = 0
	return nil
}
