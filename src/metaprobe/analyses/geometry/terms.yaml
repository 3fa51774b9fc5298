words:
  cluster: Training examples of one label whose convex hull meets no other label's.
  DirectProbe: >-
    The method of Zhou and Srikumar (2021), which describes a representation by its clusters and trains
    no classifier.
columns:
  examples: The number of training examples.
  labels: The number of labels.
  clusters: The number of clusters. It exceeds the number of labels where labels overlap.
  conflicting_examples: >-
    The number of examples that have the same vector as an example of another label. Each is a cluster
    of its own, and margins leave them out.
  radius: The root mean square distance of the training vectors from their mean.
  smallest_margin: The margin of the closest two labels, in the vectors' own units.
  median_margin: The median margin over the pairs of labels, in the vectors' own units.
  smallest_relative_margin: The smallest margin, divided by the radius.
  median_relative_margin: The median margin, divided by the radius.
  nearest_hull_accuracy: The percentage of the test examples whose nearest cluster has the right label.
  margin: The least distance between the two labels' clusters, in the vectors' own units.
  relative_margin: The margin, divided by the radius.
paper:
  geometry: clusters smallest_margin median_relative_margin nearest_hull_accuracy
