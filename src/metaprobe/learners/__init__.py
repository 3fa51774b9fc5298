"""What learns from vectors: DirectProbe, the probes and baselines, the ensemble and MetaProbe."""
