words:
  compression: >-
    How many times shorter the training labels can be written down with the probe's help than
    without it. A probe that learns from few examples compresses more.
  control: >-
    What a probe is compared with: chance, the words alone, the characters alone, the length alone,
    or the same probe on the untrained model.
  control task: A task in which each word has a random label. It shows what a probe can learn by rote.
  lead: One method's score less another's, on the same test examples.
  Brier score: The mean squared error of a probe's probabilities, from 0 to 1. Lower is better.
  probe: A classifier that is trained on a layer's vectors, while the model stays fixed.
  selectivity: >-
    A probe's accuracy on the task, less its accuracy when each word is given a random label. Near 0,
    the probe learns arbitrary labels for words as well as it learns the task.
  validation: Examples that are held out of training to choose a layer, so that the test set has no say.
columns:
  role: What the method is for. It is a probe, or one of three kinds of control.
  validation: The accuracy on the examples that were held out to choose the layer.
  validation_auroc: The AUROC on those examples, which chooses the layer.
  validation_brier: Their Brier score, with the labels weighed equally. It settles ties in AUROC.
  recall_at_fpr: The percentage of the positive examples that are found, at the false-positive rate fpr.
  fpr: The share of the negative examples that may be taken for positive ones.
  threshold: The linear probe's log odds above which the share fpr of training's held-out negatives lie.
  threshold_fpr: The percentage of this test set's negatives that really lie above that threshold.
  threshold_recall: The percentage of its positives that do.
  label: The label or column of the target. “(mean)” is the mean over all of them.
  spearman: The correlation between the ranks of the predicted and the true numbers.
  r2: The share of the true numbers' variance that the predictions explain.
  unseen_spearman: The Spearman correlation on the unseen test examples.
  control_spearman: That control's Spearman correlation.
  control_r2: That control's R².
  spearman_lead: The Spearman correlation less that control's, on the same examples.
  r2_lead: The R² less that control's, on the same examples.
  spearman_difference: The first one's Spearman correlation less the other's.
  r2_difference: The first one's R² less the other's.
  validation_r2: The R² on training examples that were left out, which chooses the layer.
  validation_error: The mean squared error on those, which settles ties.
  positive: The label that counts as positive.
  controls_verdicts.auroc: The AUROC on the unseen examples.
  controls_verdicts.balanced_accuracy: The balanced accuracy on the unseen examples.
  controls_verdicts.examples: The number of unseen test examples, on which the verdict rests.
  labels: The number of labels among them.
  groups: The number of independent sentences or groups among them.
  controls: The controls that were run, besides chance.
  target: What the task gives each example. That is one class, numbers (continuous) or several labels.
  other_probe: The best other probe that clearly disagrees with the verdict, or else the best of the others.
  other_probe_verdict: The verdict that this other probe would get, at its own best layer.
  controls_differences.difference: The first one's lead over the other, in the measure that decided.
  controls_differences.different: Whether the verdict is that one is higher.
  accuracy_difference: The first one's accuracy less the other's, in points. It has no say in the verdict.
  decided_by: The measure that gives the verdict. The Brier score does so if both AUROCs are near 1.
  auroc_difference: The first one's AUROC less the other's, on the unseen examples.
  brier_gain: How much lower the first one's Brier score is, on the unseen examples.
  selectivity: The accuracy less that on random labels for words, in points.
  no_selectivity: Why selectivity would mean nothing here.
  code_kilobits: The length of the training labels when they are written down with the method's help.
  compression: How many times shorter that is than with no help.
  best_layer: Whether validation chose this layer for the method.
  tied_with_best: Whether the layer is not clearly below the chosen one.
  best_control: The control with the highest accuracy on this test set.
  lead: The accuracy less the best control's, on the same examples, in points.
  over_chance: The accuracy less that of a uniform guess, in points.
  only_answer: The label that the probe gives to nearly everything, if there is one.
  direction_cosines.kind: >-
    How the direction was found: from the labels' means, by logistic regression, or across the widest
    margin.
  cosine: The cosine between the two settings' directions, which is 1 if they are the same.
paper:
  controls: unseen_auroc unseen_spearman r2 accuracy selectivity
  controls_verdicts: auroc spearman control control_auroc control_spearman verdict r2
  probes-verdicts: auroc spearman control control_auroc control_spearman verdict r2
  controls_differences: difference decided_by verdict
  probes-models: difference decided_by verdict
  probes-best: auroc spearman r2 balanced_accuracy selectivity
if_empty:
  controls_differences: Each task was probed at one layer of one model, so there is nothing to compare.
  direction_cosines: No task has directions at two places of equal width, so there is nothing to compare.
