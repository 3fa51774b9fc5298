words:
  activation: The vector that a model holds for a token at some place.
  log odds: The logarithm of one answer's probability over another's.
  specific direction: >-
    The difference between two labels' means, whitened just enough to read the label well. That takes out
    most of what only goes along with the label.
  site: A place in a model, such as a layer's residual stream or one attention head.
columns:
  position: >-
    The tokens that are edited: the last, which is the one that answers; those of the example's span; or all.
  edit: A swap moves an activation to the other label's mean. An erasure moves it to the middle.
  shift: How far the edit moves the log odds of the model's answers, towards the other label, along the difference of the means.
  specific_shift: The same along the specific direction. The verdict rests on it.
  threshold: The specific shift must be beyond this to be clear of the controls.
  slight_below: A clear specific shift under this is slight. It is a tenth of the spread for a swap, and half of that for an erasure.
  spread: Twice the standard deviation of the answers' log odds. It is near the gap if they follow the labels.
  answer_probability: The median share of the model's probability that the answers hold together.
  share: The shift, as a share of the gap between the two labels' log odds.
  flipped: The percentage of the right answers that become wrong.
  control_low: The least shift by a direction from shuffled labels.
  control_high: The largest shift by a direction from shuffled labels.
  verdict: >-
    Of an edit, whether it clearly moves the answers: yes, slight, opposite, or not here. Of answers, whether
    they are clearly better than chance.
  validation_shift: The specific shift on training examples that were held out, which chooses the site to name.
  validation_auroc: The AUROC on those examples.
  best_site: Whether validation chose this edit.
  interventions.auroc: The AUROC of a linear probe on this site's activations.
  gap: How far apart the log odds of the two labels' examples are, with no edit.
paper:
  interventions: specific_shift threshold verdict shift flipped
  edits: specific_shift threshold verdict shift flipped
  asked: auroc verdict balanced_accuracy
