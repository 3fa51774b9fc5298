words:
  critical dimension: >-
    The number of dimensions of a random projection in which a plane can still separate two labels
    half of the time.
  margin ratio: The margin between two labels, divided by the margin after their labels are shuffled.
  separability: >-
    One less the ratio of the critical dimension to that of random labels. It is 0 for random labels,
    and nears 1 for labels that lie far apart.
columns:
  score: The separability, which is 0 for random labels and nears 1 for labels that lie far apart.
  above_chance: Whether the score is clearly above 0, allowing for the number of rows.
  critical_dimension: The random dimensions that two labels need to stay separable.
  chance: The critical dimension of random labels.
  margin: The distance between the convex hulls of two labels' samples.
  margin_ratio: The margin, divided by the margin after the labels are shuffled.
  best_layer: Whether this is the model's layer with the highest score.
  tied_with_best: Whether the layer cannot be told from the model's best.
  per_label: The number of examples of each label in one sample.
  samples: The number of samples in a round, which share no example.
  rounds: The number of times that those samples were drawn.
  pairs: The number of pairs of labels that were measured.
  similarity: The correlation between the two settings' margins, over the pairs of labels.
paper:
  separability-models: difference verdict
  separability-best: score above_chance from_afar critical_dimension
  separability: score above_chance critical_dimension margin_ratio
  separability_pairs: score margin_ratio
  separability_differences: difference verdict
  moved_pairs: difference
if_empty:
  separability_differences: Each task was measured at one layer of one model, so there is nothing to compare.
  moved_pairs: It compares the pairs of labels in two models, and no task with three labels has two models.
  layout_similarity: It compares the margins at two places, and no task with three labels has two places.
