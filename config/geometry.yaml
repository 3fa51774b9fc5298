# What did fine-tuning on SST-2 change in DistilBERT? No classifier is trained.
study: geometry

models:
  fine-tuned:
    source: distilbert/distilbert-base-uncased-finetuned-sst-2-english # or a folder of your own

settings:
  - tasks: [sst2-unseen] # SST-2's test and development sentences, which the tuning never trained on
    models: [distilbert, fine-tuned]
    layers: 1-6 # at layer 0 every sentence has the same first token
    analyses: [separability]
  - tasks: [sst2-unseen]
    models: [distilbert, fine-tuned]
    layers: last
    analyses: [geometry, audit]
