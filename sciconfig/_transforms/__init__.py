"""``jit``, derivatives and trees. Importing and decorating load no framework."""

from sciconfig._transforms.compiler import jit
from sciconfig._transforms.gradients import grad, jvp, value_and_grad, vjp
from sciconfig._transforms.pointwise import hessian, jacobian, laplacian, partials
from sciconfig._util.trees import tree_map

__all__ = [
    "grad",
    "hessian",
    "jacobian",
    "jit",
    "jvp",
    "laplacian",
    "partials",
    "tree_map",
    "value_and_grad",
    "vjp",
]
