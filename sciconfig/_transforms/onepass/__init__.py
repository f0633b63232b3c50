"""The forward Laplacian: value, gradient and Laplacian carried through each op together.

The function runs once, on real tensors, while the backend records it. The rules then go through
the record. If any op on the way from the points to the result has no rule, none is applied.
"""
