// Package ops holds what operators run beside shortring: alert rules, a
// dashboard and the trial cluster. It has no code. Its tests hold those files,
// docs/operations.md and docs/monitoring.md against the real binary and a real Prometheus.
package ops
