// Package console has no code but its tests, which use the web console in Chromium, and make the README's pictures.
package console
