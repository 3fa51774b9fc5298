#!/usr/bin/env bash
# Let this environment import the metaprobe library that the Snakefile was parsed with.
set -euo pipefail
site=$("$CONDA_PREFIX/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
echo "$METAPROBE_LIBRARY" >"$site/metaprobe.pth"
