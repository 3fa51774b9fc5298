# 15 of the MetaProbe paper's 20 settings (all but ELMo's), with full training and test sets, cut
# down to run on two cores: 11 classifiers in place of 1010, and 3000 sampled points in place of
# 20,000. paper.yaml has the full grid.
study: laptop

settings:
  - group: train
    tasks: [ps-role, ps-func, pos, trec-6, trec-50]
    models: [roberta-base, roberta-large]
  - group: test
    tasks: [scierc-ner, conll04, scierc-rel, semeval, atis]
    models: [distilbert]

ensemble:
  hidden:
    [[], [128], [256], [512], [1024], [128, 128], [128, 256], [256, 128], [256, 256], [512, 128], [512, 256]]
  epochs: converged
  precision: bfloat16

metaprobe:
  points: 3000

low_data:
  tasks: [conll04]
