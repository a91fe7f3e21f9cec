// Package fastconn reduces the CPU cost of serving a kept-alive TCP connection.
//
// A cached redirect is so little work that the overhead of package net is a large part of its cost. For each request,
// that overhead is a read that finds no data right after the reply, and the scheduler's bookkeeping around each system
// call. This package avoids most of the first with pollWaiter, and the second with raw system calls.
//
// The connections keep the contract of net.Conn, with one restriction: only one Read and one Write may be in progress
// at a time. Close and the methods that set deadlines may be called from any goroutine. On systems other than Linux,
// the package leaves connections unchanged.
package fastconn
