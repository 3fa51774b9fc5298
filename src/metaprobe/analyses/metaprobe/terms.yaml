words:
  ensemble: Many small classifiers of different shapes and seeds, all trained on one setting's vectors.
  feature: A number that describes an example's place among the training examples.
  gold label: The label that the data give an example.
  MetaProbe: A linear model that predicts an ensemble's votes from features, without training the ensemble.
  pull: >-
    A training example's part in the soft weights' scores for a new example. Those that pull hardest
    are the hard cases that set the margins, so they may be mislabelled, or share few words with the text.
  soft margin: A gap between two labels that some training examples are allowed to intrude on.
  total variation: >-
    The share of the votes that would have to move to turn one distribution into another. It is 0 if
    they are the same, and at most 1.
  votes: Each label's share of the predictions of the ensemble's classifiers.
columns:
  kl: The KL divergence of the predicted distribution from the votes, which punishes confident misses.
  total_variation: The share of the votes that would have to move to give the predicted distribution.
  agreement: The share of the examples whose predicted label is the ensemble's leading one.
  disagreement_auroc: >-
    How well the method's own doubt picks out the examples that the ensemble disputes. Chance is 0.5,
    and 1 is perfect.
  closer_by: The tuned logistic regression's total variation less this method's, on the same examples.
  kl_closer_by: The same for the KL divergence.
  agreement_lead: This method's agreement less the tuned logistic regression's.
  over_majority: The accuracy less the commonest label's, on the same examples, in points.
  examples: The number of examples in the usual test set.
  disputed: The number of them on which no label has 90% of the votes.
  accuracy_if_disputed: The percentage of the disputed examples whose leading label is right.
  accuracy_otherwise: The same for the other examples.
  disagreement.label: One of the two labels that most often lead a disputed example.
  disagreement.other_label: The other one.
  disagreement.method: The weights whose predictions the study explains.
  in_pair: The number of disputed examples that these two labels lead.
  members: The number of classifiers in the ensemble.
  deviation: The standard deviation of their accuracies, in points.
  seconds: The time that training took.
  architecture: The sizes of the classifier's hidden layers, and the function between them.
  replicate: Which of that architecture's seeds the classifier has.
  epochs: The number of passes that it made over the training set.
  published_linear: The accuracy of the linear probe in MetaProbe's paper.
  published_nearest: The accuracy of the nearest hull in MetaProbe's paper.
methods:
  accuracy: { metaprobe: own_paper, robust: own_robust }
paper:
  accuracy: metaprobe given soft logistic_regression nearest_hull ensemble_mean
  distributions: unseen_auroc verdict accuracy total_variation kl
  disagreement: examples disputed accuracy_if_disputed
  ensemble: members accuracy deviation
  members: replicate accuracy epochs
  against-chance: unseen_auroc verdict
  match-to-votes: total_variation closer_by
