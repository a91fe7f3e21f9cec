#!/bin/sh
# Even a purge of the package keeps /var/lib/shortring and the user who owns it.
set -e

if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
fi
