"""Labelling new text with what a study has stored."""
