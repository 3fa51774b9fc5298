# All 1010 classifiers on CoNLL04, for `python -m benchmarks grid`. With another seed than the laptop
# study's, they share no member with its reduced grid.
study: full-grid
seed: 1

settings:
  - { tasks: [conll04], models: [distilbert], analyses: [metaprobe] }

ensemble: { grid: paper, keep_members: false }
