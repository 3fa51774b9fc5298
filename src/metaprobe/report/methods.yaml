# Each method, by its key in the stored tables: its name, colour, marker and line; and its meaning.
soft:
  - ["MetaProbe (soft weights)", "#D55E00", "o", "-"]
  - MetaProbe with its shipped weights for soft margins, which examples may intrude on. They were
    developed on other tasks, among them TREC, CoNLL04, SciERC and the supersenses, so those are no
    test of them.
own_paper:
  - ["MetaProbe (paper form)", "#0072B2", "s", "-"]
  - MetaProbe with the 60 features of its paper, with weights learned from this setting's own
    ensemble.
own_robust:
  - ["MetaProbe (robust form)", "#009E73", "^", "-"]
  - MetaProbe with a few features that do not depend on the scale or the number of labels, with
    weights learned from this setting's own ensemble.
transferred_paper:
  - ["MetaProbe (paper form, transferred)", "#56B4E9", "p", "-"]
  - MetaProbe with the 60 features of its paper, with weights learned from the ensembles of the
    training group.
transferred_robust:
  - ["MetaProbe (robust form, transferred)", "#7FBF3F", "v", "-"]
  - MetaProbe with a few features that do not depend on the scale or the number of labels, with
    weights learned from the ensembles of the training group.
transferred_published:
  - ["MetaProbe (published weights)", "#7B3294", "P", "-"]
  - MetaProbe with the ten weights that its paper publishes.
given:
  - ["MetaProbe (given weights)", "#8C510A", "X", "-"]
  - MetaProbe with the weights that the study's config names.
transferred_without-cluster-only:
  - ["MetaProbe (transferred, no cluster-only features)", "#9ECAE1", "1", "-"]
  - The transferred paper form, trained again without the features of a cluster's size, spread and
    place.
transferred_without-distance:
  - ["MetaProbe (transferred, no distance features)", "#4292C6", "2", "-"]
  - The transferred paper form, trained again without the features of the example's distance from
    the clusters.
transferred_without-merging:
  - ["MetaProbe (transferred, no merging features)", "#08306B", "3", "-"]
  - The transferred paper form, trained again without the features of how margins would change if
    the example joined a cluster.
published_metaprobe:
  - ["MetaProbe (the paper's figure)", "#999999", "*", "-"]
  - The accuracy that MetaProbe's paper reports for this task and model.
logistic_regression:
  - ["logistic regression", "#222222", "D", "-"]
  - scikit-learn's, with its default penalty, on standardised vectors.
tuned_logistic_regression:
  - ["tuned logistic regression", "#777777", "d", "-"]
  - A logistic regression whose penalty and sharpness were tuned to predict an ensemble's votes, on
    the tasks that the soft weights were developed on.
nearest_hull:
  - ["nearest hull", "#E69F00", "h", "-"]
  - The label of the cluster whose convex hull is nearest to the example.
nearest_neighbour:
  - ["nearest neighbour", "#CC79A7", "<", "-"]
  - The label of the nearest training example.
hull_softmax:
  - ["hull softmax", "#B8A000", ">", "-"]
  - A distribution in which a label's share falls with the distance to its nearest hull.
ensemble_mean:
  - ["ensemble (mean member)", "#6B7FD7", "d", "-"]
  - The mean over the ensemble's classifiers.
ensemble_majority:
  - ["ensemble (majority)", "#3F4FA0", "d", "-"]
  - The label that most of the ensemble votes for.
asked:
  - ["the model's own answers", "#222222", "*", "-"]
  - The model's log-probability of each label's answer, or its own classifier's output.
mean:
  - ["training mean", "#222222", "", ":"]
  - Always answering with the mean of the training examples.
random_model:
  - ["untrained model", "#88AACC", "", ":"]
  - The same probe on the same model with random weights.
lexical: &words
  - ["words alone", "#555555", "", "--"]
  - A linear model of the TF-IDF of the example's words. It uses no model.
tfidf: *words
characters:
  - ["characters alone", "#8C510A", "", "--"]
  - A linear model of the TF-IDF of the example's runs of 2 to 4 characters. It uses no model.
length:
  - ["length alone", "#1B7837", "", "-."]
  - A linear model of the example's numbers of words and characters, and of the places of its
    targets.
surface:
  - ["surface features", "#555555", "", "-."]
  - Logistic regression on a sentence's length, case and final punctuation.
majority:
  - ["commonest label", "#555555", "", ":"]
  - Always answering with the commonest training label.
chance:
  - ["chance", "#999999", "", ":"]
  - What guessing, or random labels, would give.
