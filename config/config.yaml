# The demo: small model-written tasks and scikit-learn's digits. Its only download is DistilBERT.
# README.md in this folder describes every key.
study: demo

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
