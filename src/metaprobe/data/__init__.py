"""Readers that all yield one `Example` type, and the catalogue of public corpora."""
