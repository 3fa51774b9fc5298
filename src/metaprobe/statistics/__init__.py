"""Measures, their intervals, and the verdicts and comparisons that rest on them. Arrays only."""
