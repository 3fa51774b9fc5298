"""Probes for a continuous or multilabel target, which score each of its columns."""
