words:
  baseline: >-
    What an ambiguity probe is compared with: chance, the words alone, the characters alone, surface
    features, or the same probe on the untrained model.
  domain: One source of ambiguous and unambiguous sentences.
  lead: One method's score less another's, on the same test examples.
  pooling: How a sentence's word vectors become one vector, such as by their mean, sum or product.
  probe: A classifier that is trained on a layer's vectors, while the model stays fixed.
columns:
  domain: The source of the sentences.
  layer: The model's layer. “all” joins every layer, and “best” is the one that validation data chose.
  pooling: How the word vectors became one vector. “best” is the way that validation data chose.
  train: The domain that the probe learned from.
  test: The domain that it was scored on.
  accuracy: The mean of the shares of ambiguous and of plain sentences that get the right label.
  seed_deviation: The standard deviation of the accuracy over the repeats.
  auroc: The chance that an ambiguous sentence is scored above a plain one.
  best_baseline: The baseline with the highest accuracy.
  baseline_accuracy: That baseline's accuracy.
  lead: The probe's accuracy less that baseline's, on the same sentences.
  beats_baseline: Whether the verdict is yes.
  most_chosen: The pooling and the layer that validation data chose most often.
  transfers_to: The other domains on which the probe is clearly above chance in AUROC.
  fails_on: The other domains on which it is not.
  mean_accuracy: The mean accuracy on the other domains.
  mean_on_paper_domains: The same, on only the domains that the paper on ambiguity uses.
  read: The number of sentences that were read.
  repeats: How many of them repeat another.
  both_labels: How many were removed because they have both labels.
  left_out_to_balance: How many were left out to make the two classes equally large.
  kept: How many were used.
  shared_with: How many also occur in each other domain.
paper:
  ambiguity_scores: accuracy auroc
  ambiguity_verdicts: auroc control auroc_lead verdict
  ambiguity_audit: read repeats both_labels left_out_to_balance kept
if_empty:
  ambiguity_transfer: There is only one domain, so there is no other to transfer to.
