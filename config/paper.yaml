# The MetaProbe paper's full grid (its Table 1): 20 settings, each with 1010 classifiers and 20,000
# sampled points. It is meant for GPUs: see docs/clusters.md.
study: paper

settings:
  - group: train
    tasks: [ps-role, ps-func, pos, trec-6, trec-50]
    models: [roberta-base, roberta-large]
  - group: test
    tasks: [scierc-ner, conll04, scierc-rel, semeval, atis]
    models: [elmo, distilbert]

ensemble:
  grid: paper
  epochs: converged # the paper says 50, but its accuracies on TREC need more (docs/results.md)
  keep_members: false # they take 2 to 4 GB a setting

metaprobe:
  points: 20000
  transfer_points: 2000
  optimizer: adam
  penalty: 0

low_data:
  tasks: [conll04] # the paper does not say which task it used
