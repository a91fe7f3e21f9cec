// Package fastconn makes a kept-alive TCP connection cheaper to serve.
//
// A cached redirect is so little work that what package net adds to each request
// is a large part of its cost: a read that finds nothing after every reply, three
// timer changes, and the scheduler's bookkeeping around each system call. These
// connections avoid most of that. docs/performance.md has the figures.
//
// They keep the contract of net.Conn, with one limit: only one Read and one Write
// may be under way at a time. Close and the deadlines are safe from any goroutine.
// On systems other than Linux the package changes nothing.
package fastconn
