columns:
  source: The files that the test set's examples were read from.
  unit: What one example is, such as a sentence or a token.
  train: The number of training examples.
  test: The number of examples in the usual test set.
  labels: The number of labels in training.
  other_sets: The sizes of any further test sets, and of a validation set.
  label_examples.examples: The number of training examples that have the label.
  text: One of them.
  where: The task, the model or the setting that the warning is about.
  kind: The kind of warning.
  detail: What was found, and where in the files.
paper:
  datasets: unit train test labels
  label_examples: examples text
if_empty:
  test_examples: No task has a test set.
  warnings: There are no warnings.
