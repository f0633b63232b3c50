"""The contract for a backend, and one folder for each framework, with the same file names."""

from sciconfig._backends.jax import pytree_nodes as _jax_trees
from sciconfig._util import nodes as _nodes

_nodes.registries.append(_jax_trees.open_registered)
