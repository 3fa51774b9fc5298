"""MetaProbe: predicting an ensemble's label distribution from geometric features."""
