#!/usr/bin/env bash
# Let this environment import the metaprobe library that the Snakefile was parsed with.
set -euo pipefail
site=$("$CONDA_PREFIX/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
# Python runs this line at each start, so it follows the library if that is installed elsewhere.
echo 'import os, sys; sys.path.extend(filter(None, [os.environ.get("METAPROBE_LIBRARY")]))' \
  >"$site/metaprobe.pth"
