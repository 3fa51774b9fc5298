words:
  activation patching: Running one text with an activation that is taken from another, to see whether the answer follows.
  cell: One layer or head, at one position in the text.
  gap: The clean text's log odds of the right answer over the wrong one, less the corrupt text's. For single tokens, log odds are the logit difference.
columns:
  together: The heads that are patched at once, each as its layer and its number.
  position: The token's number from 0; or its role, where the pairs differ in length; or a span's name.
  token: The words at this position in one pair, with the corrupt text's after a slash.
  effect: The mean change in log odds that the patch makes, over the mean gap.
  exact: Whether the cell was patched. If not, its effect is an estimate from a gradient.
  estimate: The effect that the gradient predicts.
  is_sampled: Whether the cell was patched as one of a random sample, to test the estimates.
  is_last: Whether this is the token at which the model answers.
  is_decoder: Whether the model reads from left to right, and so answers at its last token.
  shift: The mean change in log odds, towards the other text's.
  control_low: The least effect of 20 random sets of as many other heads.
  control_high: The largest effect of those sets.
  verdict: >-
    Yes, if the effect is clear of 0 and is at least 5% of the gap; opposite, if it is as large the other way;
    slight, if it is clear but smaller; not here, if its interval holds 0 and lies within 5%, or if a set does no more than random ones; and otherwise unclear.
  pairs: The number of pairs that were patched, and that have this position.
  mode: Whether the corrupt text is run to restore the answer, or the clean one to break it.
  gap: The mean of the clean text's log odds less the corrupt one's.
  patching_gaps.verdict: Whether the gap is clearly above 0, so that there is something to trace.
  clean: The clean texts' mean log odds of the right answer over the wrong one.
  corrupt: The same for the corrupt texts.
  apart: The number of pairs whose clean text has the higher log odds.
  flipped: The number of pairs in which each text prefers its own answer.
  groups: The number of independent sets of pairs.
  cells: The number of cells for which the intervals are corrected.
paper:
  patching: effect verdict exact
  patches: effect verdict
  patching_gaps: gap verdict pairs apart flipped
