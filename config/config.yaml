# The demo: small model-written tasks and scikit-learn's digits. It downloads two small models.
# README.md in this folder describes every key.
study: demo

models:
  # To compare two models, pool their sentences alike.
  distilbert-mean: { source: distilbert/distilbert-base-uncased, sentence_pooling: mean }
  minilm-mean: { source: sentence-transformers/all-MiniLM-L6-v2, sentence_pooling: mean }

settings:
  # MetaProbe learns from each setting alone, and also transfers from one group to the other.
  - group: train
    tasks: [digits, demo-requests] # ready vectors, and sentences
    models: [distilbert]
  - group: test
    tasks: [demo-senses] # tokens
    models: [distilbert]
  # How the layout changes with depth, whether a probe beats its controls, and suspect labels.
  - tasks: [demo-senses]
    models: [distilbert]
    layers: [1, 3, 6]
    analyses: [separability, geometry, controls, audit]
  # Which of two models is better, and whether its probe carries over to informal messages.
  - tasks: [demo-styles]
    models: [distilbert-mean, minilm-mean]
    layers: [6]
    analyses: [separability, controls]

ensemble:
  hidden: [[], [128], [256], [128, 128]]
  activations: [sigmoid, tanh, relu]
  seeds: 2

metaprobe:
  points: 1000

ambiguity:
  domains: [demo-lexical, demo-structural]
  models: [distilbert]
  poolings: [mean, product]
  repeats: 2
