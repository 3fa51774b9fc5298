"""A study's config, and what the Snakefile derives from it. Nothing here loads torch or numba."""
