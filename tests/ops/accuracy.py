"""The table of the accuracy sweep: hard input for each float op, and its exact value by mpmath.

An op may have ten times the error of the best of NumPy, SciPy, PyTorch and JAX on the same input.
Running this file measures those, for the ops that are named or for all, and writes them to
``samples/peer-errors.json``. A row with a ``limit`` of its own needs no peers.
"""

import functools
import itertools
import json
import math
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import mpmath
import numpy as np

PEER_ERRORS = Path(__file__).parents[1] / "samples" / "peer-errors.json"
#: In units of the dtype's ``eps``, as all errors are. A peer's error counts as at least this.
FLOOR = 0.5
DTYPES = ("float32", "float64")
#: The ops that take a shorter way where they can read their values.
BRANCHING = ("linalg", "var", "std", "prod", "cumulative_prod")
mp = mpmath.mp.clone()
mp.prec = 400


class Row(NamedTuple):
    #: The op's dotted path, and after a space what tells its rows apart.
    name: str
    #: ``exact(*operands)``, of arrays of mpmath's numbers. With ``is_long``, of the arrays as such.
    exact: Any
    #: By name, ``make(rng, finfo)``. It gives an array, or a tuple of them.
    inputs: dict
    #: ``call(op, *operands)``, if that is not ``op(*operands)``.
    call: Any = None
    #: Errors are relative to the largest entry over so many last axes.
    axes: int = 0
    #: Makes what is compared from the results, which it gets as mpmath's numbers.
    combine: Any = None
    is_long: bool = False
    #: The largest error, in place of ten times the best peer's. A dict has one for each dtype.
    limit: Any = None
    #: Beside a zero of the function, errors are relative to ``floor(*operands)`` instead.
    floor: Any = None

    @property
    def op(self):
        return self.name.split()[0]


ROWS = []


def add(name, exact, inputs, **fields):
    ROWS.append(Row(name, exact, inputs, **fields))


def to_mp(array):
    with np.errstate(invalid="ignore"):
        return np.frompyfunc(mp.mpmathify, 1, 1)(np.asarray(array).astype(object))


def operands(row, name, dtype):
    made = row.inputs[name](np.random.default_rng(zlib.crc32(name.encode())), np.finfo(dtype))
    arrays = map(np.asarray, made if isinstance(made, tuple) else [made])
    kinds = {"f": dtype, "c": np.result_type(dtype, np.complex64), "i": np.int64}
    return [x.astype(kinds[x.dtype.kind]) for x in arrays]


def run(row, op, xs, to_numpy):
    with np.errstate(all="ignore"):
        found = row.call(op, *xs) if row.call else op(*xs)
    if row.combine:
        return row.combine(*[to_mp(to_numpy(y)) for y in found])
    return to_numpy(found)


def exact_value(row, xs):
    return np.asarray(row.exact(*(xs if row.is_long else map(to_mp, xs))), object)


def error(row, found, exact, dtype, xs=()):
    """The largest relative error. Subnormal numbers are left to the framework."""
    info, found = np.finfo(dtype), to_mp(found)
    assert np.shape(found) == exact.shape
    width = math.prod(exact.shape[exact.ndim - row.axes :])
    worst = 0.0
    floors = np.fmax(row.floor(*xs) if row.floor else 0, float(info.tiny / info.eps))
    floors = np.broadcast_to(floors, exact.size // width).tolist()
    exact = to_mp(exact.reshape(-1, width))
    for ys, wanted, floor in zip(np.reshape(found, (-1, width)), exact, floors):
        size = max([floor, *(abs(y) for y in wanted if mp.isfinite(y))])
        for y, right in zip(ys, wanted):
            if mp.isnan(right) or abs(right) > float(info.max):
                is_right = mp.isnan(y) if mp.isnan(right) else y == right * mp.inf
                worst = max(worst, 0 if is_right else math.inf)
            else:
                share = abs(y - right) / size / float(info.eps)
                worst = max(worst, math.inf if mp.isnan(share) else float(share))
    return worst


# Elementwise ops. Each input has the same length, so that a compiler meets one shape.

N = 48


def spread(rng, low, high, is_signed=True):
    """Evenly in the logarithm, from one end to the other."""
    sizes = np.exp(np.linspace(math.log(low), math.log(high), N)) * rng.uniform(0.9, 1, N)
    return rng.permutation(sizes) * (rng.choice([-1, 1], N) if is_signed else 1)


REALS = {
    "tiny": lambda rng, f: spread(rng, float(f.tiny) * 4, 1e-6),
    "small": lambda rng, f: spread(rng, 1e-6, 0.3),
    "ordinary": lambda rng, f: rng.uniform(-4, 4, N),
    "near one": lambda rng, f: (1 + spread(rng, f.eps, 0.01)) * rng.choice([-1, 1], N),
    "near multiples of pi / 2": lambda rng, f: np.pi / 2 * rng.integers(-200, 200, N),
    "tails": lambda rng, f: spread(rng, 4, 40),
    "where exp overflows": lambda rng, f: (
        (math.log(f.max) + rng.uniform(-2, 1, N)) * rng.choice([-1, 1], N)
    ),
    "large": lambda rng, f: spread(rng, 40, 10 / f.eps),
    "huge": lambda rng, f: spread(rng, 10 / f.eps, f.max),
    "special": lambda rng, f: np.resize([0.0, 1, -1, 2, 0.5, -2.5, np.inf, -np.inf, np.nan], N),
}


def _turned(sizes, rng):
    return sizes * np.exp(1j * rng.uniform(-3, 3, N))


COMPLEX = {
    "complex small": lambda rng, f: _turned(spread(rng, 1e-12, 0.1), rng),
    "complex ordinary": lambda rng, f: _turned(spread(rng, 0.1, 10), rng),
    "complex near one": lambda rng, f: 1 + _turned(spread(rng, 1e-5, 0.1), rng),
}
COMPLEX_RANGE = {
    "complex tiny": lambda rng, f: _turned(spread(rng, float(f.tiny) * 1e8, 1e-12), rng),
    "complex huge": lambda rng, f: _turned(spread(rng, 1e6, float(f.max) / 4), rng),
}


def pairs(first, second):
    return lambda rng, f: (first(rng, f), second(rng, f))


def _close_pair(rng, f):
    x = spread(rng, 1e-3, 1e6)
    return x, x * (1 + spread(rng, f.eps, 1e-3))


def _in_proportion(name, inputs=REALS):
    def make(rng, f):
        x = inputs[name](rng, f) / 2
        return x, x * rng.uniform(0.5, 2, N)

    return make


def _special_pairs(rng, f):
    grid = np.array(list(itertools.product([0.0, 1, -3, np.inf, -np.inf, np.nan], repeat=2)))
    return tuple(np.resize(grid, (N, 2)).T)


PAIRS = {
    **{name: _in_proportion(name) for name in ("tiny", "huge")},
    **{
        f"{first}, {second}": pairs(REALS[first], REALS[second])
        for first, second in [
            ("ordinary", "ordinary"),
            ("large", "ordinary"),
            ("huge", "tails"),
            ("near one", "large"),
            ("small", "tails"),
        ]
    },
    "close": _close_pair,
}
COMPLEX_PAIRS = {"complex": pairs(COMPLEX["complex ordinary"], COMPLEX["complex ordinary"])}


def elementwise(name, function, inputs, ieee=None, **fields):
    """``ieee`` is NumPy's function, which says what holds at zeros, infinities and NaN."""

    def exact(*xs):
        is_real = all(type(x) is mp.mpf for x in xs)
        if ieee and is_real:
            with np.errstate(all="ignore"):
                y = ieee(*[np.float64(x) for x in xs])
            if not (np.isfinite(y) and all(map(mp.isfinite, xs))):
                return mp.mpf(float(y))
            if y == 0 and max(map(abs, xs)) > 1e3:  # mpmath would try to give the exponent.
                return mp.zero
        with mp.workprec(mp.prec if is_real else 1400):  # Some formulas add one to a tiny number.
            return function(*xs)

    add(name, lambda *xs: [exact(*each) for each in zip(*xs)], inputs, **fields)


def _sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def _elu(x, alpha=1):
    return x if x > 0 else alpha * mp.expm1(max(x, -1000))


def _add_elementwise_rows():
    from scipy import special

    for name in "sin cos tan sinh cosh tanh exp expm1".split():
        elementwise(name, getattr(mp, name), REALS | COMPLEX, getattr(np, name))
    for name in "sqrt log log1p log10 asin acos atan asinh acosh atanh".split():
        ieee = getattr(np, name.replace("a", "arc", 1))
        elementwise(name, getattr(mp, name), REALS | COMPLEX | COMPLEX_RANGE, ieee)
    every = REALS | COMPLEX | COMPLEX_RANGE
    elementwise("log2", lambda x: mp.log(x, 2), every, np.log2)
    elementwise("abs", abs, every)
    elementwise("sign", mp.sign, every)
    elementwise("reciprocal", lambda x: 1 / x, every, np.reciprocal)
    elementwise("square", lambda x: x * x, REALS | COMPLEX)
    for name, function in [("floor", mp.floor), ("ceil", mp.ceil), ("round", mp.nint)]:
        elementwise(name, function, REALS, getattr(np, name))
    elementwise("trunc", lambda x: mp.mpf(int(x)), REALS, np.trunc)
    for n in (0.1, 1 / 3, -1, 3, 17, 32):
        elementwise(
            f"pow {n:.2}" if n % 1 else f"pow {n}",
            lambda x, n=n: x ** mp.mpf(n),
            REALS,
            lambda x, n=n: np.power(x, n),
            call=lambda op, x, n=n: op(x, n),
        )
    elementwise("erf", mp.erf, REALS, special.erf)
    elementwise("lgamma", lambda x: mp.re(mp.loggamma(x)), REALS, _lgamma_ieee)
    elementwise("nn.sigmoid", _sigmoid, REALS, special.expit)
    elementwise("nn.silu", lambda x: x * _sigmoid(x), REALS, lambda x: x * special.expit(x))
    elementwise("nn.gelu", lambda x: x * mp.ncdf(x), REALS, lambda x: x * special.ndtr(x))
    elementwise("nn.softplus", lambda x: mp.log1p(mp.exp(x)), REALS, lambda x: np.logaddexp(x, 0))
    elementwise("nn.elu", lambda x: x if mp.isnan(x) else _elu(x), REALS)
    scale, alpha = mp.mpf("1.0507009873554804934"), mp.mpf("1.6732632423543772848")
    elementwise("nn.selu", lambda x: x if mp.isnan(x) else scale * _elu(x, alpha), REALS)

    every = {**PAIRS, "special": _special_pairs}
    ranges = {name: _in_proportion(name, COMPLEX_RANGE) for name in COMPLEX_RANGE}
    elementwise("add", mp.fadd, every | COMPLEX_PAIRS, np.add)
    elementwise("subtract", mp.fsub, every | COMPLEX_PAIRS, np.subtract)
    elementwise("multiply", mp.fmul, every | COMPLEX_PAIRS, np.multiply)
    elementwise("divide", mp.fdiv, every | COMPLEX_PAIRS | ranges, np.divide)
    elementwise("pow", mp.power, every | COMPLEX_PAIRS, np.power)
    elementwise("hypot", mp.hypot, every, np.hypot)
    elementwise("atan2", mp.atan2, every, np.arctan2)
    elementwise("remainder", _remainder, every, np.remainder)
    elementwise("floor_divide", lambda x, y: mp.floor(x / y), PAIRS, np.floor_divide)
    elementwise("logaddexp", _logaddexp, every, np.logaddexp)
    for name, function in [("maximum", max), ("minimum", min)]:
        elementwise(name, function, every, getattr(np, name))


def _lgamma_ieee(x):
    from scipy import special

    return np.inf if np.isinf(x) else special.gammaln(x)  # SciPy's is negative at -inf.


def _remainder(x, y):
    with mp.workprec(2200):
        return x - y * mp.floor(x / y)


def _logaddexp(x, y):
    return max(x, y) + mp.log1p(mp.exp(-min(abs(x - y), 2000)))


# Long axes. The exact sums are of Python's integers, since mpmath would take minutes.

LONG = 50_021


def _whole(x):
    """The entries times ``2 ** 120``, which is exact for these inputs."""
    return np.frompyfunc(int, 1, 1)(np.ldexp(x.astype(float), 120))


def _scaled_back(n, power=1):
    return to_mp(n) / mp.mpf(2) ** (120 * power)


def _variance(x, axis):
    n, whole = x.shape[axis], _whole(x)
    return _scaled_back(n * (whole * whole).sum(axis) - whole.sum(axis) ** 2, 2) / n**2


def _long_inputs(axis):
    def along(make):
        return lambda rng, f: np.ascontiguousarray(np.moveaxis(make(rng, f), 0, axis))

    return {
        "constant": along(lambda rng, f: np.tile([293.15, 101.3, 0.1], (LONG, 1))),
        "offset": along(lambda rng, f: f.eps**-0.6 + rng.normal(size=(LONG, 3))),
        "short": along(lambda rng, f: 0.1 + rng.uniform(0, 1e-4, (1000, 8))),
    }


def _add_long_rows():
    root = np.frompyfunc(mp.sqrt, 1, 1)
    totals = {
        "sum": lambda x, axis: _scaled_back(_whole(x).sum(axis)),
        "mean": lambda x, axis: _scaled_back(_whole(x).sum(axis)) / x.shape[axis],
        "var": _variance,
        "std": lambda x, axis: root(_variance(x, axis)),
        "linalg.vector_norm": lambda x, axis: root(_scaled_back((_whole(x) ** 2).sum(axis), 2)),
    }
    for (name, exact), axis in itertools.product(totals.items(), (0, 1)):
        add(
            f"{name} along {axis}",
            functools.partial(exact, axis=axis),
            _long_inputs(axis),
            call=lambda op, x, axis=axis: op(x, axis=axis),
            is_long=True,
        )
    rows = _long_inputs(1)
    add("sum", lambda x: _scaled_back(_whole(x).sum()), rows, is_long=True)
    add(
        "cumulative_sum",
        lambda x: _scaled_back(_whole(x).cumsum(1)[:, 996::4999]),
        rows,
        call=lambda op, x: op(x, axis=1)[:, 996::4999],
        is_long=True,
    )
    products = {
        "vecdot": lambda op, x: op(x, x),
        "matmul vectors": lambda op, x: op(x[0], x[1]),
        "einsum": lambda op, x: op("ij,ij->i", x, x),
        "tensordot": lambda op, x: op(x[0], x[1], axes=1),
    }
    for name, call in products.items():
        is_pair = name in ("matmul vectors", "tensordot")

        def exact(x, is_pair=is_pair):
            whole = _whole(x)
            return _scaled_back((whole[0] * whole[1] if is_pair else whole * whole).sum(-1), 2)

        add(name, exact, rows, call=call, is_long=True)
    ids = np.arange(LONG) % 2
    add(
        "segment_sum",
        lambda x, ids: _scaled_back([_whole(x[ids == i]).sum(0) for i in (0, 1)]),
        {"offset": lambda rng, f: (100 + rng.normal(size=(LONG, 3)), ids)},
        call=lambda op, x, ids: op(x, ids, 2),
        is_long=True,
    )


# Short rows, near both ends of the range and with cancellation.


def _rows(scale=1.0, offset=0.0):
    return lambda rng, f: (rng.normal(size=(6, 12)) + offset) * scale


def _at_both_ends(make, share=1.0):
    """Scaled so that a power ``1 / share`` of the entries is near each end of the range."""
    return {
        "tiny": lambda rng, f: make(rng, f) * (float(f.tiny) * 1e9) ** share,
        "huge": lambda rng, f: make(rng, f) * (float(f.max) / 1e4) ** share,
    }


def _by_row(function):
    return lambda *xs: np.array([function(*each) for each in zip(*xs)], object)


def _row_variance(x):
    return mp.fsum((x - mp.fsum(x) / len(x)) ** 2) / len(x)


def _softmax(x):
    powers = np.array([mp.exp(max(each - max(x), -2000)) for each in x])
    return powers / mp.fsum(powers)


def _interpolate(points, knots, values):
    def at(x):
        i = max(i for i in range(len(knots) - 1) if knots[i] <= x)
        if x in (knots[i], knots[i + 1]) or values[i] == values[i + 1]:
            return values[i + (x == knots[i + 1])]
        share = (x - knots[i]) / (knots[i + 1] - knots[i])
        return values[i] * (1 - share) + values[i + 1] * share

    return [at(x) for x in points]


def _dft(x, sign=-1):
    n = len(x)
    turns = np.array([mp.expjpi(mp.mpf(2 * sign * k) / n) for k in range(n)])
    return np.array([mp.fdot(x, turns[np.arange(n) * k % n]) for k in range(n)])


def _add_short_rows():
    def last(op, x, **options):
        return op(x, axis=-1, **options)

    plain = {"ordinary": _rows(), "offset": _rows(offset=1e4)}
    ranges = plain | _at_both_ends(_rows())
    add("mean", _by_row(lambda x: mp.fsum(x) / len(x)), _at_both_ends(_rows(1, 3)), call=last)
    add("var", _by_row(_row_variance), plain | _at_both_ends(_rows(), 0.5), call=last)
    outlier = {"outlier": lambda rng, f: rng.normal(size=(12, 12)) + np.eye(12) * 3 * f.max**0.5}
    add("var at the top", _by_row(_row_variance), outlier, call=last, limit=5)
    top = {"top": lambda rng, f: rng.uniform(-1, 1, (6, 12)) * f.max}
    add("std", _by_row(lambda x: mp.sqrt(_row_variance(x))), ranges | top, call=last, limit=5)
    for order in (2, 1, 0.5, 3, 8, -2):
        add(
            f"linalg.vector_norm {order}",
            _by_row(lambda x, p=order: mp.fsum(abs(x) ** p) ** (mp.one / p)),
            ranges | _at_both_ends(_rows(1 + 2j)) if order == 3 else ranges,
            call=functools.partial(last, ord=order),
            limit=5,
        )
    factors = {
        "near one": lambda rng, f: 1 + rng.normal(size=(4, 300)) / 100,
        "alternating": lambda rng, f: (
            rng.uniform(0.8, 1.25, (4, 300)) * np.resize([f.max**0.6, f.max**-0.6], 300)
        ),
        "in pairs": lambda rng, f: (
            rng.uniform(0.8, 1.25, (4, 300))
            * float(f.max) ** np.resize([-0.7, 0.7, 0.7, -0.7], 300)
        ),
    }
    add("prod", lambda x: x.prod(-1), factors, call=last)
    in_runs = {
        "in runs": lambda rng, f: (
            rng.uniform(0.8, 1, (4, 300)) * float(f.max) ** np.repeat([0.9, -0.9, -0.5, 0.5], 75)
        )
    }
    add("prod in runs", lambda x: x.prod(-1), in_runs, call=last, limit=20)
    add("cumulative_prod", lambda x: x.cumprod(-1), factors, call=last)
    add("diff", lambda x: np.diff(x, 2), ranges, call=lambda op, x: op(x, n=2), axes=1)
    add("nn.softmax", _by_row(_softmax), ranges | {"wide": _rows(20)}, call=last)
    cancelling = {"parallel": lambda rng, f: tuple(1 + rng.normal(size=(2, 24, 3)) / 1000)}
    add(
        "linalg.cross",
        lambda x, y: np.roll(x, -1, 1) * np.roll(y, 1, 1) - np.roll(x, 1, 1) * np.roll(y, -1, 1),
        cancelling,
        axes=2,
    )
    knots = np.arange(8.0)

    def table(values, shift=0.0):
        points = np.r_[knots, knots[:-1] + 1e-3, knots[1:] - 1e-3, knots[1:] - 0.3]
        return lambda rng, f: (points + shift, knots + shift, values(rng, f))

    add(
        "interp",
        _interpolate,
        {
            "flat": table(lambda rng, f: np.full(8, 0.7)),
            "offset": table(lambda rng, f: 1e4 + rng.normal(size=8), 1e3),
            "to zero": table(lambda rng, f: np.resize([0, 0.7], 8)),
            "steep": table(lambda rng, f: 1e3 ** np.array([0, 2, -1, 3, 0, 1, -3, 0.0])),
            "huge": table(lambda rng, f: np.resize([0.9, -0.8], 8) * f.max),
            "infinite": table(
                lambda rng, f: np.array([-np.inf, 5, np.inf, np.inf, 1, 2, np.nan, 3])
            ),
        },
    )
    add(
        "linspace",
        lambda a, b: [a + (b - a) * i / 40 for i in range(41)],
        {
            "offset": lambda rng, f: (1e6, 1e6 + 1),
            "huge": lambda rng, f: (-0.9 * float(f.max), 0.8 * float(f.max)),
        },
        call=lambda op, a, b: op(a, b, 41),
        axes=1,
        limit=5,
    )
    for n in (64, 97):
        signals = {"offset": lambda rng, f, n=n: 100 + rng.normal(size=n)}
        signals |= {"noise": lambda rng, f, n=n: rng.normal(size=n)}
        signals |= _at_both_ends(signals["noise"])
        waves = {name: lambda *a, make=make: make(*a) * (1 + 1j) for name, make in signals.items()}
        add(f"fft.fft {n}", _dft, waves, axes=1)
        add(f"fft.ifft {n}", lambda x: _dft(x, 1) / len(x), waves, axes=1)
        add(f"fft.rfft {n}", lambda x: _dft(x)[: len(x) // 2 + 1], signals, axes=1)
    add(
        "fft.irfft",
        lambda x: _dft(np.r_[x, x[-2:0:-1]], 1) / (2 * len(x) - 2),
        {"noise": lambda rng, f: rng.normal(size=48) + 0j},
        axes=1,
    )


# Matrices, in stacks of four, so that no peer is best by luck.


def _conditioned(rows, columns, power, is_symmetric=False):
    """The condition number is ``eps ** -power``."""

    def make(rng, f):
        left, right = (np.linalg.qr(rng.normal(size=(4, n, columns)))[0] for n in (rows, columns))
        values = float(f.eps) ** np.linspace(0, power, columns)
        x = (left * values) @ (left if is_symmetric else right).swapaxes(1, 2)
        return (x + x.swapaxes(1, 2)) / 2 if is_symmetric else x

    return make


def _matrices(n, share=1.0, rows=None, is_symmetric=False):
    ordinary = _conditioned(rows or n, n, 0.05, is_symmetric)
    return {
        "ordinary": ordinary,
        "nearly singular": _conditioned(rows or n, n, 0.7, is_symmetric),
        **_at_both_ends(ordinary, share),
    }


def _by_matrix(function):
    def exact(*stacks):
        found = [function(*[mp.matrix(x.tolist()) for x in each]) for each in zip(*stacks)]
        return np.array([y.tolist() if hasattr(y, "tolist") else y for y in found], object)

    return exact


def _with_right_side(inputs):
    def system(make, rng, f):
        a = make(rng, f)
        return a, a @ rng.normal(size=(len(a), a.shape[-1], 1))

    return {name: functools.partial(system, make) for name, make in inputs.items()}


def _inverse(a):
    size = mp.mnorm(a, 1)
    return mp.inverse(a / size) / size


def _det(a):
    size = mp.mnorm(a, 1)
    return mp.det(a / size) * size**a.rows


def _polynomial_fit(count, degree, end):
    def make(rng, f):
        a = np.vander(np.linspace(0, end, count), degree + 1, increasing=True)[None]
        return a, a @ (rng.uniform(1, 2, (degree + 1, 1)) / end ** np.arange(degree + 1.0)[:, None])

    return make


def _least_squares(a, b):
    return _by_matrix(lambda gram, y: _inverse(gram) * y)(_mT(a) @ a, _mT(a) @ b)


def _mT(x):
    return x.swapaxes(-1, -2)


def _add_matrix_rows():
    square, tall, definite = _matrices(6), _matrices(4, rows=9), _matrices(6, is_symmetric=True)
    solution = _by_matrix(lambda a, b: _inverse(a) * b)
    for n in (2, 3, 6):
        common = {"common part": lambda rng, f, n=n: f.eps**-0.5 + rng.normal(size=(4, n, n))}
        add(f"linalg.det {n}", _by_matrix(_det), _matrices(n, 1 / n) | common)
    add(
        "linalg.slogdet",
        _by_matrix(lambda a: mp.log(abs(_det(a)))),
        square,
        call=lambda op, a: op(a)[1],
    )
    add("linalg.inv", _by_matrix(_inverse), square, axes=2)
    add("linalg.solve", solution, _with_right_side(square), axes=2)
    upper = {
        name: lambda *a, make=make: np.linalg.qr(make(*a), "r") for name, make in square.items()
    }
    add("linalg.solve_triangular", solution, _with_right_side(upper), axes=2)
    add("linalg.pinv", _by_matrix(lambda a: _inverse(a.T * a) * a.T), tall, axes=2)
    fits = {
        "line": _polynomial_fit(5000, 1, 5000),
        "parabola": _polynomial_fit(1000, 2, 1000),
        "quintic": _polynomial_fit(3000, 5, 1),
    }
    add("linalg.lstsq", _least_squares, _with_right_side(tall) | fits, axes=2)
    add("matmul", lambda a: a @ a, _matrices(6, 0.5), call=lambda op, a: op(a, a), axes=2)
    add("linalg.trace", lambda a: np.trace(a, 0, 1, 2), definite)
    add(
        "linalg.matrix_power",
        _by_matrix(lambda a: a**7),
        _matrices(6, 1 / 7),
        call=lambda op, a: op(a, 7),
        axes=2,
    )
    values = _by_matrix(lambda a: list(mp.svd_r(a, compute_uv=False)))
    add("linalg.svdvals", values, tall, axes=1)
    add("linalg.matrix_norm", _by_matrix(lambda a: mp.mnorm(a, "f")), tall, limit=5)
    add("linalg.matrix_norm 2", lambda a: values(a)[:, 0], tall, call=lambda op, a: op(a, ord=2))
    eigenvalues = _by_matrix(lambda a: sorted(mp.eigsy(a, eigvals_only=True)))
    add("linalg.eigvalsh", eigenvalues, definite, axes=1)
    add(
        "linalg.eigvals",
        eigenvalues,
        definite,
        call=lambda op, a: [op(a)],
        combine=lambda y: np.array([sorted(row, key=mp.re) for row in y]),
        axes=1,
    )
    # The factors themselves are ill-conditioned, so their product is compared.
    for name, inputs, call, product in [
        ("cholesky", definite, lambda op, a: [op(a)], lambda low: low @ _mT(low)),
        ("qr", tall, None, lambda q, r: q @ r),
        ("eigh", definite, None, lambda w, v: (v * w[:, None]) @ _mT(v)),
        ("eig", square, None, lambda w, v: (v * w[:, None]) @ _by_matrix(_inverse)(v)),
        ("svd", square, None, lambda u, s, vh: (u * s[:, None]) @ vh),
    ]:
        add(f"linalg.{name}", lambda a: a, inputs, call=call, combine=product, axes=2)


# The special functions and the functions of a matrix, whose limits are fixed.

SPECIAL_LIMITS = {"float32": 1e-5 * 2**23, "float64": 1e-10 * 2**52}


def _ndtri(p):
    from scipy import special

    if p > 0.5:
        return -_ndtri(1 - p)
    x = mp.mpf(special.ndtri(float(p)))
    return x - (mp.ncdf(x) - p) / mp.npdf(x)  # A step of Newton's method doubles the digits.


def _log_ndtr(x):
    if x < -1e9:  # mpmath would try to give the exponent.
        return -x * x / 2 - mp.log(-x * mp.sqrt(2 * mp.pi))
    return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x))


def _betaln(a, b):
    with mp.workprec(100 + max(0, mp.mag(a), mp.mag(b))):
        return mp.re(mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b))


def _limit_at_infinity(function, value):
    """SciPy gives NaN there."""
    return lambda x: value(x) if np.isinf(x) else function(x)


def _log_softmax(x):
    gaps = x - max(x)
    return gaps - mp.log1p(mp.fsum(mp.exp(max(each, -2000)) for each in sorted(gaps)[:-1]))


def _add_special_rows():
    from scipy import special

    def row(name, function, inputs=REALS, ieee=None, **fields):
        exact, ieee = mp.workprec(90)(function), ieee or getattr(special, name)
        elementwise(f"special.{name}", exact, inputs, ieee, limit=SPECIAL_LIMITS, **fields)

    def amplitude(x):
        return np.where(abs(x) > 0.5, 0.25 / np.sqrt(np.fmax(abs(x), 1)), 0)

    reals = REALS | {"middle": lambda rng, f: rng.uniform(-12, 12, N)}
    shares = {
        "tiny": lambda rng, f: spread(rng, float(f.tiny) * 4, 1e-6, False),
        "small": lambda rng, f: spread(rng, 1e-6, 0.3, False),
        "ordinary": lambda rng, f: rng.uniform(0, 1, N),
        "near a half": lambda rng, f: 0.5 + spread(rng, f.eps, 0.1),
        "near one": lambda rng, f: 1 - spread(rng, f.eps, 0.1, False),
        "special": REALS["special"],
    }
    poles = {"near poles": lambda rng, f: spread(rng, 1e-4, 0.1) - rng.integers(0, 30, N)}
    row("erfc", mp.erfc, reals)
    row("erfinv", mp.erfinv, REALS | shares)
    row("ndtr", lambda x: mp.ncdf(min(x, 50)), reals)
    row("log_ndtr", _log_ndtr, reals)
    row("ndtri", _ndtri, shares)
    row(
        "gammaln",
        lambda x: mp.re(mp.loggamma(x)),
        reals | poles,
        _lgamma_ieee,
        floor=lambda x: 1.0 * (x < -4),
    )

    def gamma_ieee(x):  # Older versions of SciPy give infinity at the negative poles.
        return np.nan if x < 0 and x == np.floor(x) else special.gamma(x)

    row("gamma", mp.gamma, reals | poles, gamma_ieee)
    row("digamma", mp.digamma, reals | poles, floor=lambda x: np.where(x < 2, 0.5, 0))
    sizes = {"small": (1e-6, 0.3), "ordinary": (0.3, 12), "large": (12, 1e6), "huge": (1e6, 1e30)}
    operand_pairs = {
        f"{first}, {second}": lambda rng, f, ends=(sizes[first], sizes[second]): tuple(
            spread(rng, *each, False) for each in ends
        )
        for first, second in itertools.combinations_with_replacement(sizes, 2)
    }
    signed = {
        "signed": pairs(reals["middle"], reals["middle"]),
        "signed, large": lambda rng, f: (spread(rng, 10, 1e4) // 1 + 0.375, rng.uniform(-4, 4, N)),
    }
    row("betaln", _betaln, operand_pairs | signed, floor=lambda a, b: np.ones(N))
    row("expit", _sigmoid)
    row("log_expit", lambda x: min(x, 0) - mp.log1p(mp.exp(-min(abs(x), 2000))))
    row("logit", lambda p: mp.log(p / (1 - p)), shares)
    row("xlogy", lambda x, y: x and x * mp.log(y), PAIRS | {"special": _special_pairs})
    row("sinc", mp.sincpi, ieee=lambda x: np.nan if np.isnan(x) else float(np.isfinite(x)))
    for n in (0, 1):
        for name, function in [(f"j{n}", mp.besselj), (f"y{n}", mp.bessely)]:
            ieee = _limit_at_infinity(
                getattr(special, name), lambda x, name=name: np.nan if x < 0 and "y" in name else 0
            )
            row(name, functools.partial(function, n), reals, ieee, floor=amplitude)
        row(f"i{n}e", lambda x, n=n: mp.besseli(n, x) * mp.exp(-abs(x)), reals)
        row(
            f"i{n}",
            functools.partial(mp.besseli, n),
            reals,
            lambda x, n=n: 1 if abs(x) < 800 else np.sign(x) ** n * np.inf * abs(x),
        )

    rows = {"ordinary": _rows(), "offset": _rows(offset=1e4), "wide": _rows(20)}
    rows["top at zero"] = lambda rng, f: (rng.normal(size=(6, 12)) - 30) * (np.arange(12) > 0)
    for name, exact in [
        ("softmax", _softmax),
        ("log_softmax", _log_softmax),
        ("logsumexp", lambda x: max(x) - max(_log_softmax(x))),
    ]:
        add(
            f"special.{name}",
            _by_row(exact),
            rows | _at_both_ends(_rows()),
            call=lambda op, x: op(x, axis=-1),
            limit=SPECIAL_LIMITS,
        )


def _add_matrix_function_rows():
    def of_definite(function):
        def exact(a):
            values, vectors = mp.eigsy(a)
            return vectors * mp.diag([function(value) for value in values]) * vectors.T

        return exact

    def noise(rng, scale=1.0):
        return rng.normal(size=(4, 4, 4)) * scale

    general = {
        "small": lambda rng, f: noise(rng, 1e-4),
        "ordinary": lambda rng, f: noise(rng),
        "rotation": lambda rng, f: (x := noise(rng, 4)) - _mT(x),
        "decay": lambda rng, f: noise(rng) - 20 * np.eye(4),
        "stiff": lambda rng, f: np.triu(noise(rng)) - np.diag([1e6, 1e3, 1, 0]),
        "far from normal": lambda rng, f: noise(rng) * np.eye(4) + np.eye(4, k=3) * 1e6,
    }
    ordinary = _conditioned(4, 4, 0.2, True)
    definite = {
        "ordinary": ordinary,
        "near the identity": lambda rng, f: np.eye(4) + ordinary(rng, f) * 1e-4,
        **_at_both_ends(ordinary),
    }
    for name, exact, inputs in [
        ("expm", mp.expm, general),
        ("sqrtm", of_definite(mp.sqrt), definite),
        ("logm", of_definite(mp.log), definite),
    ]:
        exact = _by_matrix(mp.workprec(120)(exact))
        add(f"linalg.{name}", exact, inputs, axes=2, limit=SPECIAL_LIMITS)


_add_special_rows()
_add_matrix_function_rows()
_add_elementwise_rows()
_add_long_rows()
_add_short_rows()
_add_matrix_rows()


# The peers. They compute in the operand's own precision, which numpy.linalg does not.


def _each_matrix(function):
    def stacked(*stacks):
        found = [function(*each) for each in zip(*stacks)]
        return tuple(map(np.stack, zip(*found))) if type(found[0]) is tuple else np.stack(found)

    return stacked


def _numpy_peer():
    from scipy import fft, linalg, special

    def segment_sum(x, ids, count):
        total = np.zeros((count, *x.shape[1:]), x.dtype)
        np.add.at(total, ids, x)
        return total

    functions = {
        **{f"linalg.{name}": getattr(linalg, name) for name in "det inv solve pinv svd".split()},
        **{f"linalg.{name}": getattr(linalg, name) for name in "eig eigh eigvals eigvalsh".split()},
        "linalg.svdvals": linalg.svdvals,
        "linalg.solve_triangular": linalg.solve_triangular,
        "linalg.cholesky": functools.partial(linalg.cholesky, lower=True),
        "linalg.qr": functools.partial(linalg.qr, mode="economic"),
        "linalg.lstsq": lambda a, b: linalg.lstsq(a, b)[0],
    }
    functions = {name: _each_matrix(f) for name, f in functions.items()}
    functions |= {f"fft.{name}": getattr(fft, name) for name in ("fft", "ifft", "rfft", "irfft")}
    functions |= dict.fromkeys(("linalg.slogdet", "linalg.matrix_norm"))
    functions |= {"erf": special.erf, "lgamma": special.gammaln, "segment_sum": segment_sum}
    functions |= {"nn.sigmoid": special.expit, "nn.softmax": special.softmax}
    functions["interp"] = lambda *xs: np.interp(*xs) if xs[0].dtype == float else xs[0] * np.nan
    return np, functions, np.asarray, np.asarray


def _torch_peer():
    import torch

    def with_dim(function, **defaults):
        return lambda x, axis=None, **options: function(x, dim=axis, **defaults, **options)

    nn = torch.nn.functional
    functions = {
        **{f"nn.{name}": getattr(nn, name) for name in "silu gelu softplus elu selu".split()},
        "nn.sigmoid": torch.sigmoid,
        "nn.softmax": with_dim(torch.softmax),
        "sign": torch.sgn,
        "vecdot": torch.linalg.vecdot,
        "tensordot": lambda x, y, axes: torch.tensordot(x, y, axes),
        "linalg.lstsq": lambda a, b: torch.linalg.lstsq(a, b).solution,
        "linalg.solve_triangular": functools.partial(torch.linalg.solve_triangular, upper=True),
        # On a CPU, its running sums and its variances of float32 are computed in float64.
        **dict.fromkeys(("var", "std", "cumulative_sum", "cumulative_prod")),
    }
    return torch, functions, torch.as_tensor, lambda y: y.resolve_conj().numpy()


def _jax_peer():
    import jax

    jax.config.update("jax_enable_x64", True)
    jnp, special = jax.numpy, jax.scipy.special
    functions = {
        **{f"nn.{name}": f for name, f in vars(jax.nn).items()},
        "nn.gelu": functools.partial(jax.nn.gelu, approximate=False),
        "erf": special.erf,
        "lgamma": special.gammaln,
        "segment_sum": jax.ops.segment_sum,
        "linalg.lstsq": jax.vmap(lambda a, b: jnp.linalg.lstsq(a, b)[0]),
        "linalg.solve_triangular": jax.scipy.linalg.solve_triangular,
    }
    return jnp, functions, jnp.asarray, np.asarray


def find(namespace, path):
    """The function at a dotted path, or None."""
    return functools.reduce(lambda at, name: getattr(at, name, None), path.split("."), namespace)


def key(row, name, dtype):
    return f"{row.name}: {name}, {dtype}"


def peer_errors(rows):
    """The best peer's error for each input, unless it is at the floor or every peer fails."""
    peers, best = [_numpy_peer(), _torch_peer(), _jax_peer()], {}
    for row, dtype in itertools.product(rows, DTYPES):
        for name in row.inputs if row.limit is None else ():
            xs = operands(row, name, dtype)
            exact, errors = exact_value(row, xs), []
            for namespace, functions, to_tensor, to_numpy in peers:
                op = functions.get(row.op, find(namespace, row.op))
                if op is not None and min(errors, default=math.inf) > FLOOR:
                    found = run(row, op, [to_tensor(x) for x in xs], to_numpy)
                    errors.append(error(row, found, exact, dtype))
            if FLOOR < min(errors) < 1e15:
                best[key(row, name, dtype)] = float(f"{min(errors):.2g}")
    return best


if __name__ == "__main__":
    import sys

    chosen = [row for row in ROWS if row.op in sys.argv[1:] or len(sys.argv) == 1]
    stored = json.loads(PEER_ERRORS.read_text()) if len(sys.argv) > 1 else {}
    others = {k: v for k, v in stored.items() if k.split(":")[0].split()[0] not in sys.argv[1:]}
    PEER_ERRORS.write_text(
        json.dumps(others | peer_errors(chosen), indent=0, sort_keys=True) + "\n"
    )
