"""Compare a kernel with its plain function, in values and in derivatives."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from sciconfig import backend as bkd
from sciconfig._cgen.launch import support
from sciconfig._runtime.state import runtime
from sciconfig._transforms import active
from sciconfig._util import tolerances
from sciconfig._util.messages import show
from sciconfig._util.tolerances import EXACT, TOLERANCES
from sciconfig._util.trees import always, flatten, leaves_like, paths, unflatten
from sciconfig.errors import InvalidValueError
from sciconfig.kernels import _keys
from sciconfig.kernels._rounding import EPSILON, Flat, Rounding, explains, values_of

#: The gradient of a PDE's residual by the weights is a third derivative.
_ORDERS = ("gradient", "second derivative", "third derivative")

#: The plain function or the kernel, as a function of the values of the call.
Form = Callable[[Sequence[Any]], Any]


class Mismatch(Exception):
    """The rest of a sentence about the kernel."""


class Unverifiable(Exception):
    """The plain function gives no values on copies of the arguments. Its cause says why."""


class Caveat(NamedTuple):
    """How far a kernel was verified, and why no further."""

    verified: str
    reason: str

    def sentence(self, name: str) -> str:
        return f"Only the {self.verified} of the kernel for {name} were verified, as {self.reason}."


class Outcome(NamedTuple):
    """What a form gave, and its arguments afterwards."""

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


def _leaves(tree: Any) -> list[Any]:
    return flatten(tree, always)[0]


def _like(wanted: Any, found: Any, what: str = "its result") -> list[Any]:
    try:
        return leaves_like(wanted, found, what, always)
    except InvalidValueError as error:
        raise Mismatch(f"differs in structure: {str(error).rpartition('. ')[0]}") from None


def _differentiated(f: Flat, order: int, rounding: Rounding) -> Flat:
    """The gradient of a weighted sum of what ``f`` gives."""
    import numpy as np

    from sciconfig._transforms import vjp

    def gradient(floats: list[Any]) -> list[Any]:
        results, vjp_fn = vjp(f, floats)
        # Equal weights would hide an error that keeps the sum. The user's streams stay untouched.
        rng = np.random.default_rng(order)
        shapes = [values_of(y).shape if None in bkd.shape(y) else bkd.shape(y) for y in results]
        weights = [
            bkd.as_tensor(rng.uniform(0.5, 1.5, s), y.dtype) for s, y in zip(shapes, results)
        ]
        return list(vjp_fn(list(map(rounding.nudged, weights))))

    return gradient


class Comparison:
    """One call's values, cut off from any derivative that is being taken."""

    def __init__(self, values: Sequence[Any], labels: Mapping[int, str]) -> None:
        skipped = len(values) - len(labels)
        self.head, self.labels = tuple(values[:skipped]), labels
        self.leaves, self.structure = flatten(tuple(values[skipped:]), always)
        self.places = [
            i
            for i, x in enumerate(self.leaves)
            if _dtype(x) in EPSILON and active.operands().is_data(x)
        ]
        floats = [self.leaves[i] for i in self.places]
        self.floats = [bkd.stop_gradient(x) if bkd.is_tensor(x) else x for x in floats]
        names = [str(_dtype(x)) for x in floats if x.shape != ()]
        if runtime.current["default_float"] == "mixed":
            names.append("float16")
        self.rounding = Rounding(self.floats)
        self.precision = tolerances.coarsest(*names)

    def run(self, form: Form, floats: Sequence[Any]) -> Outcome:
        given = dict(zip(self.places, floats))
        leaves = [_copy(given.get(i, leaf)) for i, leaf in enumerate(self.leaves)]
        arguments = unflatten(self.structure, leaves)
        return Outcome(form((*self.head, *arguments)), arguments)

    def wanted(self, plain: Form) -> Outcome | None:
        """None if the plain function closes over a traced value."""
        try:
            outcome = self.run(plain, self.floats)
            results = _keys.tensors(outcome.result)
            if any(map(active.is_traced, results)):
                return None
            for result in results:
                values_of(result)  # Under a framework's own vmap, only this tells.
        except Exception as error:
            raise Unverifiable from error
        return outcome

    def values(self, plain: Form, kernel: Form, wanted: Outcome) -> None:
        """Raise unless the kernel gives what is wanted, and leaves the arguments alike."""
        leaves, structure = flatten(wanted.result, always)
        names = ["the result" if structure is None else f"result {i}" for i in range(len(leaves))]
        left = [
            f"what the call leaves in {self.labels[place]}"
            for place in range(len(self.head), len(self.head) + len(wanted.arguments))
        ]
        names += [name for name, tree in zip(left, wanted.arguments) for _ in _leaves(tree)]

        def flat(form: Form) -> Flat:
            def everything(floats: list[Any]) -> list[Any]:
                result, arguments = self.run(form, floats)
                after = map(_like, wanted.arguments, arguments, left)
                return [*_like(wanted.result, result), *(x for part in after for x in part)]

            return everything

        forms = flat(plain), flat(kernel)
        is_graph = support().graph is not None  # Its tensors never change, and cost a run to read.
        for i, (a, b) in enumerate(zip(_leaves(tuple(wanted)), forms[1](self.floats))):
            is_constant = i >= len(leaves) and is_graph and active.operands().native.is_tensor(a)
            if a is b or is_constant:
                continue
            if _keys.is_tensor(a) and _keys.is_tensor(b) and _dtype(a) != _dtype(b):
                raise Mismatch(f"gives {names[i]} as {_dtype(b)}, not {_dtype(a)}")
            if all(_keys.is_tensor(x) or isinstance(x, (int, float)) for x in (a, b)):
                self._compare(a, b, names[i], forms, i)
            elif _keys.is_tensor(a) or _keys.is_tensor(b) or a != b:
                raise Mismatch(f"gives {show(b)} for {names[i]}, not {show(a)}")

    def derivatives(self, plain: Form, kernel: Form, wanted: Any) -> Caveat | None:
        """Raise unless the first two derivatives agree. A fault past them is only a caveat."""
        chosen = [i for i, y in enumerate(_leaves(wanted)) if _dtype(y) in EPSILON]
        if not chosen or not self.floats:
            return None

        def flat(form: Form) -> Flat:
            def results(floats: list[Any]) -> list[Any]:
                leaves = _like(wanted, self.run(form, floats).result)
                return [leaves[i] for i in chosen]

            return results

        names = [
            self.labels[place] + path
            for place, argument in enumerate(self.structure[2], len(self.head))
            for path in paths(argument)
        ]
        forms = [flat(plain), flat(kernel)]
        for order, what in enumerate(_ORDERS):
            verified = ("values", "values and gradients", "values and two derivatives")[order]
            forms = [_differentiated(form, order, self.rounding) for form in forms]
            try:
                expected = forms[0](self.floats)
            except Exception as error:
                reason = f"the plain function cannot be differentiated ({error!r})"
                return None if order else Caveat(verified, reason)
            try:
                found = forms[1](self.floats)
            except Exception as error:
                if order:  # A program that needs it gets this error, and no wrong number.
                    return None
                raise Mismatch(f"cannot be differentiated ({error!r})") from error
            try:
                for i, (place, a, b) in enumerate(zip(self.places, expected, found)):
                    self._compare(a, b, f"the {what} by {names[place]}", forms, i, order > 0)
            except Mismatch as mismatch:
                if order < 2:
                    raise
                return Caveat(verified, f"it {mismatch}")
        return None

    def _compare(
        self,
        wanted: Any,
        found: Any,
        what: str,
        forms: Sequence[Flat],
        index: int,
        finite_only: bool = False,
    ) -> None:
        """Raise if two tensors differ. They are what the forms gave at ``index``."""
        import numpy as np

        a, b = values_of(wanted), values_of(found)
        if a.shape != b.shape:
            raise Mismatch(f"gives {what} the shape {b.shape}, not {a.shape}")
        precision = EXACT
        if a.dtype.kind in "fc":
            name = _dtype(wanted) or _dtype(found) or runtime.float_name()
            precision = tolerances.coarsest(name, a.real.dtype.name, self.precision)
        tolerance = TOLERANCES[precision].call
        gaps, sizes = tolerances.gaps_and_sizes(a, b)
        if finite_only:
            gaps[~np.isfinite(a.ravel())] = 0
        wrong = tolerances.relative(gaps, sizes) > tolerance
        if wrong.any() and tolerance:
            moved = self.rounding.measure(forms, index, (a, b))
            wrong &= ~explains(moved, gaps, wrong)
        if wrong.any():
            worst = np.argmax(np.where(wrong, gaps, -1))
            at = np.unravel_index(worst, a.shape)
            raise Mismatch(
                f"differs in {what} by up to {gaps[worst]:.3g}, at {np.sum(wrong)} of {a.size} "
                f"entries: {b[at].item():.9g} against {a[at].item():.9g} at {list(map(int, at))}, "
                f"with a relative tolerance of {tolerance:g}"
            )
