columns:
  percent: The share of the training set that was drawn.
  examples: The number of training examples in each draw.
  linear_accuracy: The accuracy of logistic regression on the same draws.
  difference: The accuracy less logistic regression's, in points.
  p_value: The chance of a difference this large if the two were equally good, by a paired t-test over the draws.
paper:
  low_data: accuracy difference p_value
