# All 1010 classifiers on CoNLL04, for `python -m benchmarks grid`. With another seed than the default,
# they share no member with the reduced grid.
study: full-grid
seed: 1

settings:
  - { tasks: [conll04], models: [distilbert], analyses: [metaprobe] }

ensemble: { grid: paper, keep_members: false }
