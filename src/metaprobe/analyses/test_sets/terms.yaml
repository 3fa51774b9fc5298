words:
  group: Examples that stay together in splits and resamples, such as the statements about one city.
columns:
  examples: The number of examples in the test set.
  over_majority: The accuracy less the commonest label's, on the same examples, in points.
  shared: How many of them have a text or a group that training has too.
  validation: A probe's accuracy on the examples that were held out to choose its layer.
