#!/bin/sh
# Makes DIR/bin/python a Python 3.7 with TensorFlow 2.11, the last release for that Python.
# Exits 3 if no Python 3.7 can be had, or that release has no wheel for this platform.
set -eu
dir=${1:?usage: $0 DIR}

if [ "$(uname -sm)" != "Linux x86_64" ]; then
    echo "tensorflow-cpu 2.11 is not tested on $(uname -sm)." >&2
    exit 3
fi
"$(dirname "$0")/old-python.sh" 3.7 "$dir"

if [ ! -e "$dir/.complete" ]; then
    "$dir/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile \
        tensorflow-cpu==2.11.0
    touch "$dir/.complete"
fi
