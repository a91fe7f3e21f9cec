#!/bin/sh
# The user comes before the files, since its group owns the settings.
set -e

getent group shortring >/dev/null || groupadd --system shortring
getent passwd shortring >/dev/null ||
	useradd --system --gid shortring --home-dir /var/lib/shortring --no-create-home --shell /usr/sbin/nologin shortring
