"""Exact geometry of convex hulls. This package knows arrays only: no text, files or torch.

Below `Layout`, everything works on points that are centred and scaled to an RMS radius of 1.
"""
