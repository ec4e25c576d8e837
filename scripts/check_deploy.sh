#!/bin/sh
# Lints and renders deploy/, and tests the alert rules. Needs no Docker engine and no cluster.
# Tools that are not on PATH are installed in a cache folder. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."

tools=${XDG_CACHE_HOME:-$HOME/.cache}/takt/deploy-tools
PATH=$PATH:$tools/helm/bin:$tools/docker-compose/bin:$tools/prometheus/usr/bin:$tools/schemas/bin
mkdir -p "$tools"

has() {
    command -v "$1" >/dev/null
}

fail() {
    echo "$1" >&2
    exit 1
}

from_conda() {
    has "$1" && return
    has micromamba || fail "$1 is missing. Put it on PATH, or install micromamba, which can fetch it."
    micromamba create --quiet --yes --prefix "$tools/$1" --override-channels --channel conda-forge "$2"
}

from_conda helm kubernetes-helm
from_conda docker-compose docker-compose

# conda-forge's Prometheus comes without promtool. Debian's is only unpacked, so no service starts.
if ! has promtool || ! has prometheus; then
    has apt-get || fail "prometheus or promtool is missing. Put both on PATH; a Prometheus release has them."
    apt-cache show prometheus >/dev/null 2>&1 || apt-get update -qq
    (
        cd "$tools"
        # Newer Debians keep promtool in a package of its own.
        apt-get download -qq prometheus $(apt-cache search --names-only '^promtool$' | cut -d' ' -f1)
        for package in *.deb; do dpkg-deb --extract "$package" prometheus && rm "$package"; done
    )
fi

if ! has kubernetes-validate; then
    .venv/bin/python -m venv --clear "$tools/schemas"
    "$tools/schemas/bin/pip" install --quiet --disable-pip-version-check 'kubernetes-validate>=1.33,<2'
fi

exec .venv/bin/pytest tests/deploy -m deploy "$@"
