// Package console has only tests. They use the web console in Chromium, and make the README's pictures.
package console
