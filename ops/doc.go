// Package ops holds what operators run beside shortring: packages, an image, manifests, alert rules, a dashboard and
// the trial cluster. It has no code. Its tests check those files and the manual against the real binary and a real
// Prometheus.
package ops
