#!/bin/sh
# It starts and restarts nothing: the nodes of a cluster must restart one at a time.
set -e

# The folder is not among the package's files, so that no removal touches it.
[ -e /var/lib/shortring ] || install -d -o shortring -g shortring -m 0750 /var/lib/shortring

if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
fi
echo "To start shortring, or to restart it after an upgrade, see /usr/share/doc/shortring/install.md"
