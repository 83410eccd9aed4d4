#!/bin/sh
# Installs the libraries through which MuJoCo renders without a display, if any are missing.
set -eu

[ "$(uname)" = Linux ] || exit 0
if ! command -v dpkg-query >/dev/null; then
    echo "Install Mesa's EGL or OSMesa with your package manager; 'manipaudit doctor' checks them." >&2
    exit 0
fi

missing=
for package in libegl1 libgl1 libgl1-mesa-dri libosmesa6; do
    dpkg-query --show --showformat='${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' ||
        missing="$missing $package"
done
# For the OpenCV that LIBERO's robosuite imports. Its package's name varies between releases.
/sbin/ldconfig -p | grep -q libgthread-2.0 || missing="$missing libglib2.0-0"
[ -n "$missing" ] || exit 0

echo "Installing headless OpenGL:$missing" >&2
as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
# Without root, a GPU driver's own EGL may still do.
# shellcheck disable=SC2086
{ $as_root apt-get update -qq && $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $missing; } ||
    echo "Could not install$missing. 'manipaudit doctor' shows whether a renderer works anyway." >&2
