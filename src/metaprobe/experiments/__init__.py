"""MetaProbe, the ambiguity study, controls and statistics, on arrays."""
