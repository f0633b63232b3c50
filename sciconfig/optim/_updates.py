"""First-order optimisers, as pure functions of a state that is a pytree of tensors."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import sciconfig as sc
from sciconfig import xp
from sciconfig.errors import InvalidValueError
from sciconfig.optim._checks import checked
from sciconfig.optim._schedules import Schedule


class GradientTransformation(NamedTuple):
    """An optimiser, or one link of a ``chain``."""

    #: ``init(params)`` gives the first state.
    init: Callable[[Any], Any]
    #: ``update(grads, state, params=None)`` gives the updates and the next state.
    update: Callable[..., tuple[Any, Any]]


class SgdState(NamedTuple):
    """The number of steps taken, and the momentum if there is one."""

    step: Any
    trace: Any


class AdamState(NamedTuple):
    """The number of steps taken, and the running means of the gradient and of its square."""

    step: Any
    mu: Any
    nu: Any


def _inexact(leaf: Any) -> Any:
    x = xp.asarray(float(leaf) if type(leaf) is int else leaf)
    if not xp.isdtype(x.dtype, ("real floating", "complex floating")):
        raise InvalidValueError(
            f"An optimiser cannot update a tensor of {x.dtype}. Convert it with as_real, or keep "
            "it out of the parameters."
        )
    return x


def _widened(leaf: Any) -> Any:
    """In 16 bits, Adam's ``eps`` rounds to 0 or its ``b2`` to 1, so the state has at least 32."""
    x = _inexact(leaf)
    return xp.astype(x, xp.float32) if xp.finfo(x.dtype).bits < 32 else x


def _zeros(params: Any) -> Any:
    return sc.tree_map(lambda w: xp.zeros_like(_widened(w)), params)


def _filled(tree: Any, leaves: list[Any]) -> Any:
    supply = iter(leaves)
    return sc.tree_map(lambda _: next(supply), tree)


def _like(model: Any, leaf: Any) -> Any:
    """A gradient or an update in the dtype of its parameter, which it must not broadcast."""
    if type(leaf) is not type(model) or leaf.dtype != model.dtype:
        leaf = xp.asarray(leaf, dtype=_inexact(model).dtype)
    if leaf.shape != model.shape:
        raise InvalidValueError(
            f"A parameter of shape {list(model.shape)} got a gradient or an update of shape "
            f"{list(leaf.shape)}. Pass a tree like the parameters."
        )
    return leaf


def _parts(name: str, state: Any, count: int) -> Any:
    if not isinstance(state, (tuple, list)) or len(state) != count:
        raise InvalidValueError(
            f"{name} got a {type(state).__name__} that is not its state. Call "
            "update(grads, state, params), with a state that began with this optimiser's init."
        )
    return state


def _rate(learning_rate: float | Schedule) -> Schedule:
    if callable(learning_rate):
        return learning_rate
    rate = checked("learning_rate", learning_rate)
    return lambda step: rate


def _scalar(value: Any, dtype: Any) -> Any:
    """A Python number takes the dtype of any tensor that it meets, and a tensor must be cast."""
    return value if type(value) is float else xp.asarray(value, dtype=dtype)


def sgd(
    learning_rate: float | Schedule, momentum: float | None = None, nesterov: bool = False
) -> GradientTransformation:
    """Gradient descent, with or without momentum.

    Args:
        learning_rate: A number, or a function of the number of steps taken so far.
        momentum: The factor by which earlier gradients decay at each step.
        nesterov: Whether the momentum is Nesterov's.

    Returns:
        The optimiser, with ``init`` and ``update``.

    Raises:
        InvalidValueError: If a number is negative.

    Example:
        >>> from sciconfig import optim
        >>> optimizer = optim.sgd(0.25)
        >>> updates, state = optimizer.update(2.0, optimizer.init(1.0))
        >>> float(sc.to_numpy(updates))
        -0.5
    """
    rate_at = _rate(learning_rate)
    decay = None if momentum is None else checked("momentum", momentum)

    def init(params: Any) -> SgdState:
        return SgdState(xp.zeros((), dtype=xp.int32), None if decay is None else _zeros(params))

    def accumulate(trace: Any, grads: Any) -> Any:
        def leaf(t: Any, g: Any) -> Any:
            return _like(t, g) + _scalar(decay, t.dtype) * t

        return sc.tree_map(leaf, trace, grads, names=("state", "grads"))

    def update(updates: Any, state: Any, params: Any = None) -> tuple[Any, SgdState]:
        step, trace = _parts("sgd", state, 2)
        if decay is None:
            direction = sc.tree_map(_widened, updates)
        else:
            trace = accumulate(trace, updates)
            direction = accumulate(trace, updates) if nesterov else trace
        rate = -rate_at(step)
        moves = sc.tree_map(lambda d: _scalar(rate, d.dtype) * d, direction)
        return moves, SgdState(xp.add(step, 1), trace)

    return GradientTransformation(init, update)


def _bias(decay: Any, count: Any) -> Any:
    """``1 - decay ** count``, which in that form loses half the digits of float32."""
    if type(decay) is not float:
        return -xp.expm1(count * xp.log(_scalar(decay, count.dtype)))
    return -xp.expm1(count * math.log(decay)) if decay else xp.ones_like(count)


def adam(
    learning_rate: float | Schedule,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
    eps_root: float = 0.0,
    *,
    nesterov: bool = False,
) -> GradientTransformation:
    """Adam. The second moment of a complex weight is that of its gradient's magnitude.

    Args:
        learning_rate: A number, or a function of the number of steps taken so far.
        b1: The decay of the gradient's running mean.
        b2: The decay of the running mean of its square.
        eps: Added to the denominator, outside the square root.
        eps_root: Added inside it. A derivative through the optimiser needs it above 0.
        nesterov: Whether the momentum is Nesterov's, as in NAdam.

    Returns:
        The optimiser, with ``init`` and ``update``.

    Raises:
        InvalidValueError: If a number is negative, or a decay is not below 1.

    Example:
        >>> from sciconfig import optim
        >>> optimizer, params = optim.adam(0.25), {"w": xp.ones(2)}
        >>> updates, state = optimizer.update({"w": xp.ones(2)}, optimizer.init(params))
        >>> sc.to_numpy(optim.apply_updates(params, updates)["w"]).round(4).tolist()
        [0.75, 0.75]
    """
    rate_at = _rate(learning_rate)
    b1, b2 = checked("b1", b1, high=1), checked("b2", b2, high=1)
    eps, eps_root = checked("eps", eps), checked("eps_root", eps_root)
    has_root = type(eps_root) is not float or eps_root > 0

    def init(params: Any) -> AdamState:
        mu = _zeros(params)
        return AdamState(xp.zeros((), dtype=xp.int32), mu, sc.tree_map(xp.abs, mu))

    def update(updates: Any, state: Any, params: Any = None) -> tuple[Any, AdamState]:
        step, mu, nu = _parts("adam", state, 3)
        rate, following = rate_at(step), xp.add(step, 1)
        means, squares = [], []

        # Where each op runs by itself, their number decides the time. So the bias corrections go
        # into scalars that all leaves share, and a tensor multiplies faster than a Python number.
        @functools.cache
        def factors(dtype: Any) -> tuple[Any, ...]:
            count = xp.asarray(following, dtype=dtype)
            one, second = xp.ones_like(count), _bias(b2, count)
            shares = [one * _scalar(share, dtype) for share in (b1, 1 - b1, b2, 1 - b2)]
            root = xp.sqrt(second)
            size = root * -_scalar(rate, dtype)
            ahead = size * shares[0] / _bias(b1, count + 1) if nesterov else None
            inside = second * _scalar(eps_root, dtype) if has_root else None
            return *shares, size / _bias(b1, count), ahead, inside, root * _scalar(eps, dtype)

        def move(m: Any, v: Any, g: Any) -> Any:
            old1, new1, old2, new2, size, ahead, inside, outside = factors(v.dtype)
            g = _like(m, g)
            is_real = g.dtype == v.dtype
            times = operator.mul if is_real else xp.multiply
            fresh = times(new1, g)
            m = times(old1, m) + fresh
            v = old2 * v + new2 * (g * g if is_real else xp.real(xp.conj(g) * g))
            means.append(m)
            squares.append(v)
            top = times(ahead, m) + times(size, fresh) if nesterov else times(size, m)
            return xp.divide(top, xp.sqrt(v + inside if has_root else v) + outside)

        moves = sc.tree_map(move, mu, nu, updates, names=("state", "state.nu", "grads"))
        return moves, AdamState(following, _filled(mu, means), _filled(mu, squares))

    return GradientTransformation(init, update)


def adamw(
    learning_rate: float | Schedule,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
    eps_root: float = 0.0,
    *,
    weight_decay: float = 1e-4,
    mask: Any = None,
    nesterov: bool = False,
) -> GradientTransformation:
    """Adam with decoupled weight decay. Its ``update`` needs the parameters.

    Args:
        learning_rate: A number, or a function of the number of steps taken so far.
        b1: The decay of the gradient's running mean.
        b2: The decay of the running mean of its square.
        eps: Added to the denominator, outside the square root.
        eps_root: Added inside it.
        weight_decay: Each step takes ``learning_rate * weight_decay`` of a weight away.
        mask: True for each parameter that decays, in a tree like theirs, or a function that makes
            this tree from the parameters. One boolean may stand for a branch. By default all decay.
        nesterov: Whether the momentum is Nesterov's.

    Returns:
        The optimiser, with ``init`` and ``update``.

    Raises:
        InvalidValueError: If a number is negative, or a decay is not below 1.

    Example:
        >>> from sciconfig import optim
        >>> optimizer = optim.adamw(0.5, weight_decay=0.5)
        >>> updates, state = optimizer.update(0.0, optimizer.init(2.0), 2.0)
        >>> float(sc.to_numpy(updates))
        -0.5
    """
    inner = adam(learning_rate, b1, b2, eps, eps_root, nesterov=nesterov)
    rate_at, decay = _rate(learning_rate), checked("weight_decay", weight_decay)

    def update(updates: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        if params is None:
            raise InvalidValueError(
                "adamw needs the parameters. Call optimizer.update(grads, state, params)."
            )
        rate = rate_at(_parts("adamw", state, 3)[0])

        def decayed(u: Any, w: Any, decays: bool = True) -> Any:
            if not decays:
                return u
            return u - _scalar(rate, u.dtype) * _scalar(decay, u.dtype) * _like(u, w)

        def spread(decays: bool, branch: Any) -> Any:
            return sc.tree_map(lambda _: decays, branch)

        given = mask(params) if callable(mask) else mask
        names = "mask", "params"
        masks = [] if mask is None else [sc.tree_map(spread, given, params, names=names)]
        updates, state = inner.update(updates, state)
        return sc.tree_map(decayed, updates, params, *masks, names=("grads", "params")), state

    return GradientTransformation(inner.init, update)


def clip_by_global_norm(max_norm: float) -> GradientTransformation:
    """Scale all gradients by one factor, so that their joint norm is at most ``max_norm``.

    Args:
        max_norm: The largest Euclidean norm that passes unchanged.

    Returns:
        A link to put before the optimiser in a ``chain``.

    Raises:
        InvalidValueError: If ``max_norm`` is not positive.

    Example:
        >>> from sciconfig import optim
        >>> clipped, _ = optim.clip_by_global_norm(2.5).update([3.0, 4.0], ())
        >>> [float(sc.to_numpy(g)) for g in clipped]
        [1.5, 2.0]
    """
    is_off = isinstance(max_norm, float) and max_norm == math.inf
    limit = math.inf if is_off else checked("max_norm", max_norm, 1e-300)

    def update(updates: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        updates = sc.tree_map(_widened, updates)
        norms = [xp.linalg.vector_norm(g) for g in sc.tree_leaves(updates)]
        excess = xp.maximum(xp.divide(xp.linalg.vector_norm(norms or [0.0]), limit), 1)
        return sc.tree_map(lambda g: g / _scalar(excess, g.dtype), updates), state

    return GradientTransformation(lambda params: (), update)


def chain(*links: GradientTransformation) -> GradientTransformation:
    """Apply several transformations in turn, each to the updates of the one before.

    Args:
        *links: Optimisers and clips, or any pairs of functions in a ``GradientTransformation``.

    Returns:
        One optimiser, whose state is a tuple of theirs.

    Raises:
        InvalidValueError: If a link lacks ``init`` or ``update``.

    Example:
        >>> from sciconfig import optim
        >>> optimizer = optim.chain(optim.clip_by_global_norm(1.0), optim.sgd(0.5))
        >>> float(sc.to_numpy(optimizer.update(8.0, optimizer.init(0.0))[0]))
        -0.5
    """
    for link in links:
        if not (hasattr(link, "init") and hasattr(link, "update")):
            raise InvalidValueError(
                f"chain got {link!r}. Pass each optimiser by itself, as in "
                "chain(clip_by_global_norm(1.0), adam(1e-3))."
            )

    def update(updates: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        following = []
        for link, own in zip(links, _parts("chain", state, len(links))):
            updates, own = link.update(updates, own, params)
            following.append(own)
        return updates, tuple(following)

    return GradientTransformation(lambda params: tuple(x.init(params) for x in links), update)


def apply_updates(params: Any, updates: Any) -> Any:
    """Add an optimiser's updates to the parameters.

    Args:
        params: A tensor or a tree. It is left as it is.
        updates: A tree like it.

    Returns:
        The new parameters, each in the dtype that it had.

    Raises:
        InvalidValueError: If the trees differ in structure or shapes, or an update would be
            rounded to an integer.

    Example:
        >>> from sciconfig import optim
        >>> float(sc.to_numpy(optim.apply_updates({"w": 1.0}, {"w": -0.25})["w"]))
        0.75
    """

    def moved(w: Any, u: Any) -> Any:
        if type(w) is not type(u) or not hasattr(w, "dtype"):
            w = _inexact(w)
        return w + _like(w, u)

    return sc.tree_map(moved, params, updates, names=("params", "updates"))
