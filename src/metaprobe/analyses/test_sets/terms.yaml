words:
  group: Examples that stay together in splits and resamples, such as the statements about one city.
columns:
  examples: The number of examples in the test set.
  over_majority: The accuracy less the commonest label's, on the same examples, in points.
  shared: How many of them have a group, a text or a near copy in training.
  best_layer: Whether validation chose this layer for the probe.
  validation: A probe's accuracy on the examples that were held out to choose its layer.
paper:
  test_scores: unseen_auroc verdict balanced_accuracy
  test-sets: unseen_auroc verdict balanced_accuracy
named_by_users:
  test_matrix: The accuracy on this test set, in percent.
