"""Exact geometry of convex hulls. This package knows arrays only: no text, files or torch.

An *example* is a row of the training data, and a *point* is a distinct pair of vector and label. A
*query* is a new vector that is measured against the clusters. A *rival* is a cluster or point of
another label. A point is *conflicting* if another label has the same vector.

The solvers work on points that are centred and scaled to a root mean square (RMS) radius of 1.
`Layout` converts their distances back to the user's units.
"""
