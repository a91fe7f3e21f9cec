// Package fastconn reduces the CPU cost of serving a kept-alive TCP connection.
//
// A cached redirect is so little work that the overhead of package net is a large part of its cost. Package net tells
// the scheduler of each system call, which also wakes the runtime's monitor thread. A socket never blocks, so this
// package reads and writes with raw system calls. ops/bench/README.md has the measured gain.
//
// The connections keep the contract of net.Conn, with one restriction: only one Read and one Write may be in progress
// at a time. Close and the methods that set deadlines may be called from any goroutine. On systems other than Linux,
// the package leaves connections unchanged.
package fastconn
