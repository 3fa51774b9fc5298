# The ambiguity paper's experiments, with AmbiEnt as a fifth domain and baselines beside each score.
study: ambiguity

ambiguity:
  domains: [coco, hvg, lava, curated, ambient]
  models: [bert, gpt2]
  layers: all
  poolings: [mean, sum, product]
  repeats: 2 # of five-fold cross-validation, each with its own seed
