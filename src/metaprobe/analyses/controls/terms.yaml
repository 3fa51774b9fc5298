words:
  compression: >-
    How many times shorter the training labels can be written down with the probe's help than
    without it. A probe that learns from few examples compresses more.
  control: >-
    What a probe is compared with: the commonest label, the words alone, or the same probe on the
    untrained model.
  control task: A task in which each word has a random label. It shows what a probe can learn by rote.
  lead: One method's accuracy less another's, on the same test examples.
  probe: A classifier that is trained on a layer's vectors, while the model stays fixed.
  selectivity: >-
    A probe's accuracy on the task, less its accuracy when each word is given a random label. Near 0,
    the probe learns arbitrary labels for words as well as it learns the task.
  validation: Examples that are held out of training to choose a layer, so that the test set has no say.
columns:
  validation: The accuracy on the examples that were held out to choose the layer.
  selectivity: The accuracy less that on random labels for words, in points.
  no_selectivity: Why selectivity would mean nothing here.
  code_kilobits: The length of the training labels when they are written down with the method's help.
  compression: How many times shorter that is than with no help.
  best_layer: Whether validation chose this layer for the method.
  tied_with_best: Whether the layer is not clearly below the chosen one.
  best_control: The control with the highest accuracy on this test set.
  control_accuracy: That control's accuracy.
  lead: The accuracy less the best control's, on the same examples, in points.
  over_chance: The accuracy less that of a uniform guess, in points.
  only_answer: The label that the probe gives to nearly everything, if there is one.
  direction_cosines.kind: >-
    How the direction was found: from the labels' means, by logistic regression, or across the widest
    margin.
  cosine: The cosine between the two settings' directions, which is 1 if they are the same.
