"""The models that learn from vectors: MetaProbe, the ensemble, probes and baselines."""
