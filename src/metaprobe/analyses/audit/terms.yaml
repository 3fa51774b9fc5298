words:
  suspect: A training example for which the other examples clearly predict another label.
columns:
  examples: The number of training examples.
  suspects: The number of suspect examples among them.
  agreement: The percentage of the training examples whose label the others predict.
  majority: The percentage of the training examples that have the commonest label.
  share: The percentage of the label's examples that are suspect.
  row: The example's place among the training examples, counted from 0.
  suggested: The label that the other examples predict.
  score: How much more the other examples favour another label than the given one. It nears 1 as they agree.
  text: The example's text.
  target: The words that the label is about.
  origin: The file and the line that the example came from.
  characters: Where the target is in the text.
  id: The example's own id.
  decision: For you to fill in with keep, drop or a label. The list can then be a task's corrections.
  margin: The distance between the two labels' convex hulls, which is 0 if they overlap.
  without_suspects: The margin once the suspects are left out.
  without_random: The margin once as many examples are left out at random.
  relative_margin: The margin, divided by the data's radius.
  pair: The two labels whose margin the example helps to set.
  weight: The example's share in its label's end of the margin.
  suspect: Whether the example is also a suspect.
paper:
  suspects: suggested score target text
  support: pair weight text
  audit_margins: margin suspects without_suspects without_random
if_empty:
  suspects: No example looks mislabelled.
  support: No two labels have a margin to set.
  audit_margins: No two labels have a margin between them.
