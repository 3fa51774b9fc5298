words:
  AUROC: >-
    The chance that an example of a label is scored above an example of another, averaged over the pairs of
    labels. It is 0.5 for guessing and 1 at best, however common each label is.
  convex hull: The smallest region without dents that holds a set of vectors.
  example: One labelled sentence, word, span or vector.
  interval: >-
    The range of values that the data cannot rule out, at the 95% level. A difference is called clear
    when its interval leaves out 0.
  lay out: A model lays a task out by placing each of its examples at a point, which is its vector.
  layer: >-
    One stage of a model, at which each example has a vector. Layer 0 holds the input embeddings.
  margin: >-
    The least distance between the convex hulls of two labels. A relative margin is divided by the data's
    radius, so that it can be compared across layers.
  paired difference: >-
    A difference between two methods on the very same examples. It can be clear even where the two
    methods' own intervals overlap.
  points: Percentage points, the unit of a difference between two accuracies.
  pooling: >-
    How one vector is made from those of a text's pieces, such as by taking the first piece's (first), the
    last one's (last), or their mean.
  radius: The root mean square distance of the training vectors from their mean.
  setting: A task, a model and a layer, written task/model/layer.
  task: A set of labelled examples, split for training and testing.
  unseen: A test example is unseen if training has neither its group, nor its text, nor a near copy of it.
  vectors: As a model's name, vectors that were supplied ready, in place of a text and a model.
columns:
  task: The task.
  model: The model that made the vectors.
  site: The place in the model, which is the residual stream or a part of each block.
  layer: The model's layer.
  head: The attention head, counted from 0.
  method: What made the predictions. The section Terms defines each method.
  test: The test set. The one called “test” is the task's usual one.
  label: A label of the task.
  examples: The number of examples.
  accuracy: The percentage of the test examples that get the right label.
  auroc: The chance that an example of a label is scored above an example of another. Guessing gives 0.5.
  balanced_accuracy: The mean, over the labels, of the percentage of a label's examples that get it.
  seen: The number of test examples that have a group, a text or a near copy in training.
  unseen_auroc: The AUROC on the other test examples.
  verdict: >-
    What the evidence shows: yes, unclear or inverted; or, of a comparison, higher, lower, tie or mixed.
  from_afar: >-
    The correlation with the target when each example is scored without its nearest neighbours and, if the
    rows drift, from the steps between rows. A yes or an inverted needs it clearly on the same side of 0.
  reason: Why that is the verdict.
  control: The best control. One that is not clearly above chance counts as chance.
  control_auroc: That control's AUROC.
  auroc_lead: The AUROC less that control's, on the same examples.
  kind: >-
    What is compared: two models at one layer (models), two models at their best layers (best
    layers), or a layer with its model's best (layers).
  difference: The first one's result less the other's.
  different: Whether the interval leaves out 0.
  comparisons: The number of comparisons that the interval is widened for, so that all hold at once.
  stage: One step of the work.
  jobs: How many times it ran.
  seconds: The time that it took in all.
  peak_MB: The most memory that it used at once, in megabytes.
