#!/bin/sh
# Installs the browser in which the tests open a report, and the ImageMagick of LIBERO-Plus's noise.
set -eu

missing=
command -v chromium >/dev/null || missing=chromium
/sbin/ldconfig -p | grep -q libMagickWand || missing="$missing imagemagick"
[ -n "$missing" ] || exit 0

echo "Installing $missing" >&2
as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
# shellcheck disable=SC2086
{ $as_root apt-get update -qq &&
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing; } ||
    echo "Could not install $missing. The tests that need that will be skipped." >&2
