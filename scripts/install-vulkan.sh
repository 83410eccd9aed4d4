#!/bin/sh
# On a machine with no GPU, puts the software Vulkan driver that SAPIEN needs into a Python
# environment, where the workers find it. Debian 12's own is too old.
set -eu

environment=$1
drivers=$environment/share/vulkan/icd.d
[ "$(uname)" = Linux ] && [ ! -d "$drivers" ] || exit 0
if command -v nvidia-smi >/dev/null; then
    exit 0
fi

for conda in micromamba mamba conda; do
    if command -v $conda >/dev/null; then
        echo "Installing lavapipe from conda-forge" >&2
        $conda create --yes --quiet --prefix "$environment/lavapipe" --override-channels \
            --channel conda-forge 'mesa-lavapipe=26' >&2 || break
        mkdir -p "$(dirname "$drivers")"
        cp -R "$environment/lavapipe/share/vulkan/icd.d" "$drivers"
        exit 0
    fi
done
echo "SimplerEnv needs a GPU, or mesa-lavapipe from conda-forge, which micromamba installs." >&2
