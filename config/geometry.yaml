# Geometry alone: every layer of a model before and after fine-tuning, with no classifiers.
study: geometry

models:
  fine-tuned:
    source: distilbert/distilbert-base-uncased-finetuned-sst-2-english # or a folder of your own

tasks:
  requests:
    train: src/metaprobe/data/bundled/requests.train.tsv
    test_fraction: 0 # geometry needs no test examples

settings:
  - tasks: [requests]
    models: [distilbert, fine-tuned]
    layers: 1-6 # at layer 0 every sentence has the same first token
    analyses: [geometry]
