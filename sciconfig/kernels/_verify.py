"""Compare a kernel with its plain function, in values and in gradients."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from sciconfig import backend as bkd
from sciconfig._runtime.state import runtime
from sciconfig._transforms import active
from sciconfig._util.messages import show
from sciconfig._util.trees import flatten, leaves_like, unflatten
from sciconfig.errors import ConfigError, InvalidValueError
from sciconfig.kernels import _keys
from sciconfig.kernels._dataclasses import closed, opened
from sciconfig.kernels._support import support

#: Relative, for each float type. They allow for sums that are taken in another order.
TOLERANCES = {"bfloat16": 1e-1, "float16": 2e-2, "float32": 1e-4, "float64": 1e-10}
#: The part of the tolerance that rounding alone explains.
_NOISE = 0.02

#: The plain function or the kernel, as a function of the values of the call.
Form = Callable[[Sequence[Any]], Any]


class KernelMismatchError(ConfigError):
    """Under ``kernels = "verify"``, a kernel did not give what its plain function gives."""


class Mismatch(Exception):
    """The rest of a sentence about the kernel."""


class Unverifiable(Exception):
    """The plain function gives no values on copies of the arguments. Its cause says why."""


class Outcome(NamedTuple):
    """What a form gave, and its arguments afterwards. Dataclasses are opened in both."""

    result: Any
    arguments: Any


def _dtype(leaf: Any) -> str | None:
    return active.operands().dtype_of(leaf) if _keys.is_tensor(leaf) else None


def _copy(leaf: Any) -> Any:
    """A form may change its arguments in place, and they are the user's."""
    if hasattr(leaf, "ctypes") and _keys.is_tensor(leaf):
        return leaf.copy()
    if _dtype(leaf) is None or active.operands().native.is_sparse(leaf):
        return leaf
    return leaf & leaf if _dtype(leaf) == "bool" else leaf * 1


def _typical(array: Any) -> float:
    """The median size, so that one huge entry, such as a mask, excuses no error in the others."""
    import numpy as np

    sizes = np.abs(array[np.isfinite(array) & (array != 0)])
    return float(np.median(sizes)) if sizes.size else 0.0


class Comparison:
    """One call's values, cut off from any derivative that is being taken."""

    def __init__(self, values: Sequence[Any], labels: Mapping[int, str]) -> None:
        skipped = len(values) - len(labels)
        self.head, self.labels = tuple(values[:skipped]), labels
        self.leaves, self.structure = flatten(opened(tuple(values[skipped:])))
        self.floats = [i for i, x in enumerate(self.leaves) if _dtype(x) in TOLERANCES]
        self.floats = [i for i in self.floats if active.operands().is_data(self.leaves[i])]
        for i in self.floats:
            if bkd.is_tensor(self.leaves[i]):
                self.leaves[i] = bkd.stop_gradient(self.leaves[i])
        names = [_dtype(self.leaves[i]) for i in self.floats if self.leaves[i].shape != ()]
        if runtime.current["default_float"] == "mixed":
            names.append("float16")
        self.least = max((TOLERANCES[str(name)] for name in names), default=0.0)

    def run(self, form: Form, floats: Sequence[Any] = ()) -> Outcome:
        given = dict(zip(self.floats, floats))
        leaves = [_copy(given.get(i, leaf)) for i, leaf in enumerate(self.leaves)]
        arguments = closed(unflatten(self.structure, leaves))
        return Outcome(opened(form((*self.head, *arguments))), opened(arguments))

    def wanted(self, plain: Form) -> Outcome | None:
        """None if the plain function closes over a traced value."""
        try:
            outcome = self.run(plain)
            results = _keys.tensors(outcome.result)
            if any(map(active.is_traced, results)):
                return None
            for result in results:
                bkd.to_numpy(result)  # Under a framework's own vmap, only this tells.
        except Exception as error:
            raise Unverifiable from error
        return outcome

    def values(self, kernel: Form, wanted: Outcome) -> None:
        """Raise unless the kernel gives what is wanted, and leaves the arguments alike."""
        found = self.run(kernel)
        leaves, structure = flatten(wanted.result)
        for i, (a, b) in enumerate(zip(leaves, self._like(wanted.result, found.result))):
            self._leaves(a, b, "the result" if structure is None else f"result {i}")
        is_graph = support().graph is not None  # Its tensors never change, and cost a run to read.
        for place, (tree, other) in enumerate(zip(wanted.arguments, found.arguments)):
            what = f"what the call leaves in {self.labels[place + len(self.head)]}"
            for a, b in zip(flatten(tree)[0], self._like(tree, other, what)):
                if a is not b and not (is_graph and active.operands().native.is_tensor(a)):
                    self._leaves(a, b, what)

    def _leaves(self, a: Any, b: Any, what: str) -> None:
        if _keys.is_tensor(a) and _keys.is_tensor(b) and _dtype(a) != _dtype(b):
            raise Mismatch(f"gives {what} as {_dtype(b)}, not {_dtype(a)}")
        if all(_keys.is_tensor(x) or isinstance(x, (int, float)) for x in (a, b)):
            self._compare(a, b, what)
        elif _keys.is_tensor(a) or _keys.is_tensor(b) or a != b:
            raise Mismatch(f"gives {show(b)} for {what}, not {show(a)}")

    def _like(self, wanted: Any, found: Any, what: str = "its result") -> list[Any]:
        try:
            return leaves_like(wanted, found, what)
        except InvalidValueError as error:
            raise Mismatch(f"differs in structure: {str(error).rpartition('. ')[0]}") from None

    def _gradients(self, form: Form, wanted: Any) -> list[Any]:
        import numpy as np

        from sciconfig._transforms import vjp

        results = flatten(wanted)[0]
        chosen = [i for i, y in enumerate(results) if _dtype(y) in TOLERANCES]
        if not chosen or not self.floats:
            return []

        def flat(floats: list[Any]) -> list[Any]:
            leaves = self._like(wanted, self.run(form, floats).result)
            return [leaves[i] for i in chosen]

        # Equal weights would hide an error that keeps the sum. The user's streams stay untouched.
        rng = np.random.default_rng(0)
        weights = [rng.uniform(0.5, 1.5, bkd.to_numpy(results[i]).shape) for i in chosen]
        return list(vjp(flat, [self.leaves[i] for i in self.floats])[1](weights))

    def gradients(self, plain: Form, kernel: Form, wanted: Any) -> Exception | None:
        """Raise unless the gradients agree. Returns why the plain function has none, if so."""
        try:
            expected = self._gradients(plain, wanted)
        except Exception as error:
            return error
        try:
            found = self._gradients(kernel, wanted)
        except Exception as error:
            raise Mismatch(f"cannot be differentiated ({error!r})") from error
        # A gradient that is zero on paper is a sum of terms like those of the other gradients,
        # and holds their rounding errors.
        total = max((_typical(g) * g.size for g in map(bkd.to_numpy, expected)), default=0.0)
        for i, a, b in zip(self.floats, expected, found):
            floor = total / (bkd.size(a) or 1) * _NOISE
            self._compare(a, b, f"the gradient by {self._label(i)}", floor)
        return None

    def _label(self, leaf: int) -> str:
        numbered = unflatten(self.structure, range(len(self.leaves)))
        place, tree = next((i, x) for i, x in enumerate(numbered) if leaf in flatten(x)[0])
        fields = dict(zip(tree._fields, tree)) if hasattr(tree, "_fields") else {}
        if isinstance(tree, dict):
            fields = tree
        field = next((f".{name}" for name, x in fields.items() if x == leaf), "")
        return self.labels[place + len(self.head)] + field

    def _compare(self, wanted: Any, found: Any, what: str, floor: float = 0.0) -> None:
        import numpy as np

        a, b = bkd.to_numpy(wanted), bkd.to_numpy(found)
        if a.shape != b.shape:
            raise Mismatch(f"gives {what} the shape {b.shape}, not {a.shape}")
        tolerance = 0.0
        if a.dtype.kind in "fc":
            name = _dtype(wanted) or _dtype(found) or runtime.float_name()
            tolerance = max(TOLERANCES.get(name) or TOLERANCES[a.real.dtype.name], self.least)
            a, b = (x.astype(np.result_type(x, np.float64)) for x in (a, b))
        with np.errstate(all="ignore"):
            gap = np.abs(a * 1.0 - b * 1.0)
            close = np.isfinite(gap) & (gap < tolerance * (np.abs(a * 1.0) + _typical(a) + floor))
            wrong = ~(close | (a == b) | ((a != a) & (b != b)))
        if wrong.any():
            at = np.unravel_index(np.argmax(np.where(wrong, gap, -1)), a.shape)
            raise Mismatch(
                f"differs in {what} by up to {gap[at]:.3g}, at {np.sum(wrong)} of {a.size} "
                f"entries: {b[at].item():.9g} against {a[at].item():.9g} at {list(map(int, at))}, "
                f"with a relative tolerance of {tolerance:g}"
            )
