"""The one table of ways in which the frameworks' tensors differ.

It gives the findings, the list in the docs, and the test that each difference exists.
"""

from __future__ import annotations

from typing import NamedTuple

from sciconfig._settings.backend_names import ALIASES, named_by


class Difference(NamedTuple):
    what: str
    #: The backends on which ``code`` raises, or does not give what ``instead`` gives on them all.
    where: str
    #: Statements, of which the last is an expression. ``x`` is a tensor of three by three.
    code: str
    instead: str

    @property
    def backends(self) -> list[str]:
        named = list(map(named_by, self.where.split()))
        return [name for name in ALIASES if name in named or self.where == "all"]

    def __str__(self) -> str:
        return (
            f"{self.what} fails or differs on {', '.join(self.backends)}. "
            f"In place of `{self.code}`, write `{self.instead}`."
        )


def _in_jit(what: str, where: str, code: str, instead: str) -> Difference:
    return Difference(what, where, *(f"sc.jit(lambda x: {text})(x)" for text in (code, instead)))


DIFFERENCES = {
    "list index": Difference(
        "A list as an index", "jax tf tf1", "x[[0, 2]]", "xp.take(x, [0, 2], axis=0)"
    ),
    "array index": Difference(
        "Several positions in an index", "tf tf1", "x[:, [0, 2]]", "xp.take(x, [0, 2], axis=1)"
    ),
    "traced mask": _in_jit(
        "A boolean mask as an index inside jit",
        "jax",
        "xp.sum(x[x > 4])",
        "xp.sum(xp.where(x > 4, x, 0))",
    ),
    "negative step": Difference("A negative step", "torch", "x[::-1]", "xp.flip(x, axis=0)"),
    "assignment": Difference(
        "Assignment to an entry", "jax tf tf1", "x[0] = x[1]; x", "xp.scatter(x, [0], x[1:2])"
    ),
    "in place": Difference(
        "An operator such as +=, on a tensor that is read again under another name,",
        "numpy torch",
        "y = x; y += 1; x + y",
        "y = x; y = y + 1; x + y",
    ),
    "mask factor": Difference(
        "A boolean mask in arithmetic", "tf tf1 paddle", "x * (x > 4)", "xp.where(x > 4, x, 0)"
    ),
    "two dtypes": Difference(
        "An operator between two dtypes",
        "tf tf1 paddle",
        "x * xp.arange(3)",
        "x * xp.astype(xp.arange(3), x.dtype)",
    ),
    "array operand": Difference(
        "An operator between a NumPy array and a tensor",
        "torch",
        "np.eye(3) @ x",
        "sc.as_real(np.eye(3)) @ x",
    ),
    "inexact exponent": Difference(
        "In float64, a power whose exponent is a Python float that float32 cannot hold,",
        "paddle",
        "xp.astype(x, xp.float64) ** 0.1",
        "xp.pow(xp.astype(x, xp.float64), 0.1)",
    ),
    "tensor exponent": Difference(
        "A derivative of ** at zero, with a tensor as the exponent,",
        "torch jax tf tf1 paddle",
        "sc.grad(sc.grad(lambda t: xp.sum(t ** (x - 1))))(0.0)",
        "sc.grad(sc.grad(lambda t: xp.sum(xp.pow(t, x - 1))))(0.0)",
    ),
    "integer quotient": Difference(
        "/ between integers", "paddle", "xp.arange(3) / 3", "xp.divide(xp.arange(3), 3)"
    ),
    "floor division": Difference(
        "// between floats", "tf tf1", "x // 0.1", "xp.floor_divide(x, 0.1)"
    ),
    "remainder": Difference(
        "A derivative of % by the divisor, or a second one,",
        "all",
        "sc.grad(sc.grad(lambda t: (1.0 % t) ** 2))(0.1)",
        "sc.grad(sc.grad(lambda t: xp.remainder(1.0, t) ** 2))(0.1)",
    ),
    "bits of a number": Difference(
        "A bitwise operator with a Python number",
        "paddle",
        "xp.arange(3) & 1",
        "xp.bitwise_and(xp.arange(3), 1)",
    ),
    "unary plus": Difference("A unary +", "tf tf1", "+x", "x"),
    "vector product": Difference("@ with a vector", "tf tf1", "x @ x[0]", "xp.matmul(x, x[0])"),
    "equality": Difference("== or != between tensors", "tf1", "x == 5", "xp.equal(x, 5)"),
    "python condition": Difference(
        "Python's True or False as the condition of where, cond or while_loop",
        "tf1",
        "xp.where(True, x, 0)",
        "xp.where(xp.asarray(True), x, 0)",
    ),
    "spread": Difference("The method std or var", "torch tf tf1 paddle", "x.std()", "xp.std(x)"),
    "extreme": Difference(
        "The method max, min or sort", "torch tf tf1", "x.max(0)", "xp.max(x, axis=0)"
    ),
    "size": Difference("The attribute size", "torch tf tf1", "x.size", "bkd.size(x)"),
    "method": Difference(
        "A method or attribute of NumPy's arrays, but for shape, ndim and dtype,",
        "tf tf1",
        "x.T.sum(0)",
        "xp.sum(xp.matrix_transpose(x), axis=0)",
    ),
    "native method": Difference(
        "A method or attribute of one framework's tensors",
        "numpy jax tf tf1",
        "x.detach().numpy()",
        "sc.to_numpy(x)",
    ),
    "traced branch": _in_jit(
        "A Python branch on a value inside jit, scan or vmap",
        "jax tf tf1",
        "x if x[0, 0] > 0 else -x",
        "xp.where(x[0, 0] > 0, x, -x)",
    ),
    "traced value": _in_jit(
        "math, NumPy or float() on a value inside jit, scan or vmap",
        "jax tf tf1",
        "x * math.sin(x[0, 0])",
        "x * xp.sin(x[0, 0])",
    ),
    "traced rows": _in_jit(
        "len() of a tensor, or a loop over it, inside jit", "tf tf1", "x / len(x)", "x / x.shape[0]"
    ),
    "graph value": Difference(
        "Reading an op's result outside jit, by float(), if, len() or NumPy,",
        "tf1",
        "float(xp.sum(x))",
        "float(sc.to_numpy(xp.sum(x)))",
    ),
    "subnormal": Difference(
        "A subnormal number in a logarithm, a root or a divisor",
        "jax tf tf1",
        "xp.log(xp.astype(x, xp.float64) * 1e-310)",
        "xp.log(xp.astype(x, xp.float64)) + math.log(1e-310)",
    ),
    "branch cut": Difference(
        "A complex number on a branch cut, with a part of -0,",
        "numpy torch tf tf1 paddle",
        "xp.imag(xp.sqrt(xp.conj(xp.astype(-x, xp.complex128))))",
        "xp.imag(xp.sqrt(xp.astype(-x, xp.complex128)))",
    ),
    "kink": Difference(
        "A second derivative at a kink",
        "all",
        "sc.laplacian(lambda p: xp.abs(p) ** 2)(0 * x)",
        "sc.laplacian(lambda p: p**2)(0 * x)",
    ),
}

_SAME_NAME = """
    abs all any argmax argmin argsort astype clip conj cos exp imag log matmul max mean min pow prod
    real repeat reshape round sin sort sqrt square squeeze std sum take tanh var
"""
#: For a method or an attribute of some framework's tensors, the function that does its job.
FUNCTIONS = {
    **{name: f"xp.{name}" for name in _SAME_NAME.split()},
    **dict.fromkeys(("T", "mT", "t"), "xp.matrix_transpose"),
    **dict.fromkeys(("transpose", "permute"), "xp.permute_dims"),
    **dict.fromkeys(("flatten", "ravel", "view"), "xp.reshape"),
    **dict.fromkeys(("to", "float", "double"), "xp.astype"),
    **dict.fromkeys(("item", "tolist", "numpy"), "sc.to_numpy"),
    "at": "xp.scatter",
    "clamp": "xp.clip",
    "cumsum": "xp.cumulative_sum",
    "detach": "sc.stop_gradient",
    "dot": "xp.matmul",
    "unsqueeze": "xp.expand_dims",
}
