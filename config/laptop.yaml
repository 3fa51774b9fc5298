# The MetaProbe paper's ten tasks with full training and test sets, cut down to run on two cores.
# What is reduced: 21 classifiers in place of 1010, 3000 sampled points in place of 20,000, no
# ELMo, and RoBERTa-large on the supersense tasks only. paper.yaml has the full grid.
study: laptop

settings:
  - group: train
    tasks: [ps-role, ps-func, pos, trec-6, trec-50]
    models: [roberta-base]
  - group: train
    tasks: [ps-role, ps-func]
    models: [roberta-large]
  - group: test
    tasks: [scierc-ner, conll04, scierc-rel, semeval, atis]
    models: [distilbert]

ensemble:
  grid: reduced

metaprobe:
  points: 3000

low_data:
  tasks: [conll04]
