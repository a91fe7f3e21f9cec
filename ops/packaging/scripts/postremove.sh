#!/bin/sh
# Even a purge leaves /var/lib/shortring, and the user who owns it.
set -e

if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
fi
