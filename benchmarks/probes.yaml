# The vectors that `python -m benchmarks linear seeds separability precision` needs.
study: probes

models:
  fine-tuned: { source: distilbert/distilbert-base-uncased-finetuned-sst-2-english }

settings:
  - { tasks: [sst2-unseen], models: [distilbert, fine-tuned], layers: 1-6, analyses: [separability] }
  - { tasks: [conll04], models: [distilbert], layers: 1-6, analyses: [separability] }
  - { tasks: [atis, scierc-rel, ps-role], models: [distilbert], analyses: [separability] }
  - { tasks: [conll04], models: [gpt2], layers: [8], analyses: [separability] }
  - { tasks: [trec-6], models: [roberta-base], analyses: [separability] }
