#!/bin/sh
# Makes DIR an environment of an older Python, from PATH, pyenv or conda. Needs no root.
# Leaves one that works as it is. Exits 3 if that Python cannot be had.
set -eu

if [ $# -ne 2 ]; then
    echo "usage: $0 VERSION DIR" >&2
    exit 2
fi
version=$1
case $2 in
    /*) dir=$2 ;;
    *) dir=$PWD/$2 ;;
esac

# Runs it, because a pyenv shim is on PATH even when it leads nowhere.
works() {
    "$1" -c "import $2, ssl, sys; sys.exit(not sys.version.startswith('$version.'))" 2>/dev/null
}

works "$dir/bin/python" pip && exit 0
rm -f "$dir/.complete"

pyenv_root=$(pyenv root 2>/dev/null || echo "${PYENV_ROOT:-$HOME/.pyenv}")
for python in "python$version" "$pyenv_root/versions/$version".*/bin/python; do
    if works "$python" ensurepip; then
        exec "$python" -m venv "$dir"
    fi
done
for conda in micromamba mamba conda; do
    if command -v "$conda" >/dev/null; then
        exec "$conda" create --yes --quiet --prefix "$dir" \
            --override-channels --channel conda-forge "python=$version" pip
    fi
done
echo "Found no Python $version, on PATH or in pyenv, and no micromamba, mamba or conda." >&2
exit 3
