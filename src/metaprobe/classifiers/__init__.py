"""Networks trained side by side as stacked tensors, the ensemble, and baselines."""
