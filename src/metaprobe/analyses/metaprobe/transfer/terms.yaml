words:
  training group, test group: >-
    The settings that transferred weights are learned from, and those that they are tried on.
columns:
  without_cluster-only: The change without the features of a cluster's size, spread and place.
  without_distance: The change without the features of the example's distance from the clusters.
  without_merging: The change without the features of how margins would move if the example joined a cluster.
  step: The feature that was added, or the penalty that was tried.
  penalty: How strongly large weights were penalised.
  total_variation: The share of the votes that would have to move to give the predicted distribution.
methods:
  transfer:
    metaprobe: transferred_paper
    robust: transferred_robust
    with_published_weights: transferred_published
paper:
  transfer: metaprobe with_published_weights robust logistic_regression ensemble_mean
if_empty:
  robust_selection: Choosing features takes a training group of two corpora or more, so all of them were kept.
