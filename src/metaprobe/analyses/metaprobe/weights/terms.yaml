columns:
  learned_from: The setting, or the group of settings, whose ensembles the weights were learned from.
  variant: The form of MetaProbe, which is the paper's or the robust one.
  feature: A number that describes an example's place among the clusters.
  meaning: What the feature measures.
  weight: How much the feature adds to a label's score.
  setting: A task, a model and a layer.
  correlation: The correlation between the two settings' weights, which is 1 if they are proportional.
