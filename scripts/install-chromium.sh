#!/bin/sh
# Installs the browser in which the tests open a report, if there is none.
set -eu

! command -v chromium >/dev/null || exit 0
echo "Installing Chromium" >&2
as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
{ $as_root apt-get update -qq &&
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium; } ||
    echo "Could not install it. The tests that need chromium on the PATH will be skipped." >&2
