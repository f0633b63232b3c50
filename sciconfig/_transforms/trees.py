"""Trees. They live in ``_core``, since the ops take them too."""

from sciconfig._core.trees import Structure, flatten, leaves_like, tree_map, unflatten

__all__ = ["Structure", "flatten", "leaves_like", "tree_map", "unflatten"]
