"""Random calls of each function of the array API standard. Arrays among the arguments are data."""

import math

import numpy as np

DTYPES = {
    "b": ["bool"],
    "i": ["int8", "int16", "int32", "int64"],
    "u": ["uint8", "uint16", "uint32", "uint64"],
    "f": ["float32", "float64"],
    "c": ["complex64", "complex128"],
}
ANY, NUMERIC, REAL = "fcibu", "fciu", "fiu"
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -2.0, 3.0, 2.5, 1e-20, 1e30, -1e30, np.inf, -np.inf, np.nan]


class Draw:
    """Turns take the dtypes in order, and then again with special values, or with empty axes."""

    def __init__(self, seed, turn, held):
        self.rng, self.turn, self.held = np.random.default_rng([seed, turn]), turn, held
        self.kinds = ANY

    def names(self, kinds):
        return [name for kind in kinds for name in DTYPES[kind] if name in self.held]

    def dtype(self, kinds):
        self.kinds, names = kinds, self.names(kinds)
        return names[self.turn % len(names)]

    def is_in_round(self, number):
        return self.turn // len(self.names(self.kinds)) % 4 == number

    def one(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def shape(self, rank=0, least=0):
        lengths = [self.int(max(least, 1), 4) for _ in range(self.int(rank, 3))]
        if lengths and not least and self.is_in_round(2):
            lengths[self.int(0, len(lengths) - 1)] = 0
        return tuple(lengths)

    def array(self, dtype, shape):
        kind = np.dtype(dtype).kind
        if kind in "biu":
            x = self.rng.integers(-5 * (kind == "i"), 2 if kind == "b" else 7, shape)
        else:
            x = np.round(self.rng.normal(0, 1.5, (2, *shape)), 2) + 0.003
            x = x[0] + 1j * x[1] if kind == "c" else x[0]
        return np.array(x, dtype)

    def extremes(self, dtype):
        kind = np.dtype(dtype).kind
        if kind in "iu":
            limits = np.iinfo(dtype)
            return np.array(
                [limits.min, limits.min + 1, 0, 1, 3, limits.max - 1, limits.max], dtype
            )
        return np.array({"f": SPECIAL, "c": [0.5, 0.3j, 2 - 1j], "b": [0, 1]}[kind], dtype)

    def x(self, kinds=ANY, rank=0, least=0, special=False):
        dtype = self.dtype(kinds)
        x = self.array(dtype, self.shape(rank, least))
        if special and self.is_in_round(1):
            return np.array(self.rng.choice(self.extremes(dtype), x.shape))
        return x

    def beside(self, x, shape=None):
        """An array that promotes with ``x``. Without a shape, it broadcasts with it too."""
        if shape is None:
            shape = tuple(self.one(n, n, 1) for n in x.shape[self.int(0, x.ndim) :])
        family = next(kinds for kinds in ("b", "iu", "fc") if x.dtype.kind in kinds)
        names = self.names([kind for kind in family if kind in self.kinds])
        name = self.one(*names) if self.is_in_round(3) else x.dtype
        return self.array(
            name if np.promote_types(name, x.dtype).kind in family else x.dtype, shape
        )

    def axis(self, x):
        return self.int(-x.ndim, x.ndim - 1)

    def axes(self, x):
        several = self.rng.permutation(x.ndim)[: self.int(0, x.ndim)].tolist()
        several = tuple(axis - self.one(0, x.ndim) for axis in several)
        return self.one(None, several, *several[:1] * 2)

    def flag(self):
        return self.one(False, True)

    def matrices(self, square=False, kinds="fc"):
        x = self.x(kinds, 2)
        if not square:
            return x
        n = x.shape[-1]
        return self.array(x.dtype, (*x.shape[:-2], n, n)) + 6 * np.eye(n, dtype=x.dtype)

    def definite(self):
        x = self.matrices(square=True)
        return x @ x.conj().swapaxes(-1, -2)


#: For each function, what gives the arguments of a call. A dict at the end holds the keywords.
CALLS = {}


def calls(names, make=None):
    def register(make):
        CALLS.update(dict.fromkeys(names.split(), make))

    return register(make) if make else register


def of_x(names, rest, *kinds, **options):
    """For calls with one array first. ``rest(d, x)`` gives the other arguments."""

    @calls(names)
    def _(d):
        x = d.x(*kinds, **options)
        return x, *rest(d, x)


def unary(names, kinds):
    @calls(names)
    def _(d):
        x = d.x(kinds)
        return (d.extremes(x.dtype) if d.is_in_round(1) else x,)


def binary(names, kinds, second=lambda y: y, keeps=lambda x: slice(None)):
    @calls(names)
    def _(d):
        x = d.x(kinds)
        y = d.beside(x)
        if d.is_in_round(1):
            y = d.extremes(x.dtype)
            x, y = y[keeps(y), None], y[keeps(y)]
        y = np.array(second(y), y.dtype)
        return x, y.item() if y.shape == () and y.dtype == x.dtype and d.flag() else y


def _not_zero(y):
    return y if y.dtype.kind == "f" else np.where(y == 0, 2, y).astype(y.dtype)


def _small(y):
    return y if y.dtype.kind == "f" else y + 0.7 if y.dtype.kind == "c" else y % 7


unary("acos acosh asin asinh atan atanh cos cosh exp expm1 log log10 log1p log2", "fc")
unary("reciprocal sin sinh sqrt tan tanh", "fc")
unary("abs conj isfinite isinf isnan negative positive real round sign square", NUMERIC)
unary("ceil floor trunc", REAL)
unary("imag", "c")
unary("signbit", "f")
unary("logical_not", "b")
unary("bitwise_invert", "ibu")
binary("add subtract multiply", NUMERIC)
binary("divide", "fc", lambda y: y + 0.7 if y.dtype.kind == "c" else y)
binary("pow", NUMERIC, _small)
binary("remainder", REAL, _not_zero)
# At an infinity the standard allows Python's answers beside its own, and NumPy gives those.
binary("floor_divide", REAL, _not_zero, keeps=lambda x: ~np.isinf(x))
binary("atan2 copysign hypot logaddexp nextafter", "f")
binary("equal not_equal", ANY)
binary("less less_equal greater greater_equal maximum minimum", REAL)
binary("logical_and logical_or logical_xor", "b")
binary("bitwise_and bitwise_or bitwise_xor", "ibu")
binary("bitwise_left_shift bitwise_right_shift", "iu", lambda y: y % 70)
of_x(
    "clip",
    lambda d, x: (d.one(None, 1, np.array(d.array(x.dtype, ()) % 2, x.dtype)), d.one(None, 3)),
    REAL,
    special=True,
)


def _reduced(d, x):
    return ({"axis": d.axes(x), "keepdims": d.flag()},)


of_x("sum prod", _reduced, NUMERIC)
of_x("mean", _reduced, "fc")
of_x("min max", _reduced, REAL, least=1, special=True)
of_x("all any count_nonzero", _reduced, special=True)
of_x("var std", lambda d, x: ({**_reduced(d, x)[0], "correction": d.one(0, 0.5)},), "f")
of_x(
    "argmax argmin",
    lambda d, x: ({"axis": d.one(None, d.axis(x)), "keepdims": d.flag()},),
    REAL,
    1,
    1,
    special=True,
)
of_x(
    "cumulative_sum cumulative_prod",
    lambda d, x: ({"axis": d.axis(x), "include_initial": d.flag()},),
    NUMERIC,
    1,
)
of_x(
    "diff",
    lambda d, x: ({"axis": d.axis(x), "n": d.int(1, 2), "append": d.one(None, x)},),
    NUMERIC,
    1,
)
of_x(
    "sort argsort",
    lambda d, x: ({"axis": d.axis(x), "descending": d.flag()},),
    REAL,
    1,
    special=True,
)
of_x("unique_all unique_counts unique_inverse unique_values nonzero", lambda d, x: (), ANY, 1)
of_x("isin", lambda d, x: (d.beside(x, d.shape()),), "iu")


@calls("searchsorted")
def _(d):
    x = d.x(REAL, special=True)
    row = np.concatenate([x.ravel()[:3], d.array(x.dtype, (d.int(0, 3),))])
    return np.sort(row), x, {"side": d.one("left", "right")}


@calls("where")
def _(d):
    x = d.x(special=True)
    return d.array("bool", d.beside(x).shape), x, d.beside(x)


@calls("take")
def _(d):
    x = d.x(ANY, 1, 1, special=True)
    return x, np.array([0, -1, 0], d.one("int32", "int64", "int8")), {"axis": d.axis(x)}


@calls("take_along_axis")
def _(d):
    x = d.x(ANY, 1, 1, special=True)
    axis, shape = d.axis(x), list(x.shape)
    shape[axis] = d.int(0, 3)
    return x, d.rng.integers(-x.shape[axis], x.shape[axis], shape), {"axis": axis}


of_x("broadcast_arrays", lambda d, x: (d.beside(x),))
of_x("broadcast_to", lambda d, x: ((d.int(0, 2), *(3 if n == 1 else n for n in x.shape)),))
of_x("expand_dims", lambda d, x: (d.one(0, -1, (0, -1)),))
of_x("flip", lambda d, x: ({"axis": d.axes(x)},))
of_x("moveaxis", lambda d, x: (d.axis(x), d.axis(x)), ANY, 1)
of_x("permute_dims", lambda d, x: (tuple(d.rng.permutation(x.ndim).tolist()),))
of_x("repeat", lambda d, x: (d.int(0, 2), {"axis": d.one(None, d.axis(x))}), ANY, 1)
of_x("reshape", lambda d, x: (d.one((-1,), x.shape[::-1], (1, x.size)),))
of_x("roll", lambda d, x: (d.int(-5, 5), {"axis": d.one(None, d.axis(x))}), ANY, 1)
of_x("tile", lambda d, x: (d.shape(),))
of_x("unstack", lambda d, x: ({"axis": d.axis(x)},), ANY, 1)
of_x("matrix_transpose linalg.matrix_transpose", lambda d, x: (), ANY, 2)
of_x("tril triu", lambda d, x: ({"k": d.int(-2, 2)},), ANY, 2, special=True)
of_x("asarray", lambda d, x: ({"copy": d.one(None, True)},), special=True)
of_x("zeros_like ones_like", lambda d, x: ({"dtype": d.one(None, *d.held)},), special=True)
of_x("full_like", lambda d, x: (x.dtype.type(1).item(),))
calls("squeeze", lambda d: (d.x()[None, ..., None], d.one(0, -1, (0, -1))))
calls("meshgrid", lambda d: (*[d.x(NUMERIC).ravel()[:3]] * 2, {"indexing": d.one("xy", "ij")}))
calls("zeros ones", lambda d: (d.shape(), {"dtype": d.one(None, d.dtype(ANY))}))
calls("full", lambda d: (d.shape(), d.one(True, 2, 0.5, 1j)))
calls("eye", lambda d: (d.int(0, 3), d.int(0, 3), {"k": d.int(-2, 2), "dtype": d.dtype(ANY)}))
calls("arange", lambda d: (d.int(-3, 3), d.one(None, 4, 2.5), d.one(1, 2, -1, 0.75)))
calls("linspace", lambda d: (d.one(-1, 0.5, 1j), 2, d.int(0, 4), {"endpoint": d.flag()}))


@calls("astype")
def _(d):
    x = d.x()
    kinds = "c" if x.dtype.kind == "c" else "fcib" if x.dtype.kind in "fi" else ANY
    return x, d.one(*d.names(kinds))


@calls("concat stack")
def _(d):
    x = d.x(ANY, 1)
    return [x, d.beside(x, x.shape)], {"axis": d.axis(x)}


def _right_factor(d, x):
    return (d.beside(x, d.one(x.shape[-1:], (x.shape[-1], 2), (*x.shape[:-2], x.shape[-1], 3))),)


of_x("matmul linalg.matmul", _right_factor, NUMERIC, 1)
of_x("vecdot linalg.vecdot", lambda d, x: (d.beside(x, x.shape[-1:]),), "fc", 1)
of_x(
    "tensordot linalg.tensordot",
    lambda d, x: (d.beside(x, (*x.shape[-1:], 2)), {"axes": d.one(0, 1, ([-1], [0]))}),
    NUMERIC,
    1,
)
of_x("linalg.diagonal", lambda d, x: ({"offset": d.int(-2, 2)},), ANY, 2)
of_x("linalg.trace", lambda d, x: ({"offset": d.int(-2, 2)},), NUMERIC, 2)
calls("linalg.outer", lambda d: (d.x(NUMERIC).ravel(), d.x(NUMERIC).ravel()))
calls("linalg.cross", lambda d: [d.array(d.dtype(NUMERIC), s) for s in ((*d.shape(), 3), (3,))])
calls("linalg.cholesky", lambda d: (d.definite(), {"upper": d.flag()}))
calls("linalg.eigh linalg.eigvalsh", lambda d: (d.definite(),))
calls(
    "linalg.det linalg.slogdet linalg.inv linalg.eig linalg.eigvals", lambda d: (d.matrices(True),)
)
calls("linalg.matrix_power", lambda d: (d.matrices(True), d.int(-2, 3)))
calls("linalg.pinv linalg.svdvals", lambda d: (d.matrices(),))
calls("linalg.matrix_rank", lambda d: (d.x("fc", 2, 1),))
calls("linalg.qr", lambda d: (d.matrices(), {"mode": d.one("reduced", "complete")}))
calls("linalg.svd", lambda d: (d.matrices(), {"full_matrices": d.flag()}))
of_x(
    "linalg.matrix_norm",
    lambda d, x: ({"ord": d.one("fro", "nuc", 1, -1, 2, -2, math.inf), "keepdims": d.flag()},),
    "fc",
    2,
    1,
)
of_x(
    "linalg.vector_norm",
    lambda d, x: ({**_reduced(d, x)[0], "ord": d.one(2, 1, 0, -1, 2.5, math.inf, -math.inf)},),
    "fc",
    1,
    1,
)


@calls("linalg.solve")
def _(d):
    x = d.matrices(True)
    return x, *_right_factor(d, x)


def _norm(d):
    return d.one("backward", "ortho", "forward")


def _along_one(d, x):
    axis = d.one(*[i - d.one(0, x.ndim) for i, n in enumerate(x.shape) if n])
    return ({"n": d.one(1, 4, 5, *[None] * (x.shape[axis] > 1)), "axis": axis, "norm": _norm(d)},)


def _along_several(d, x):
    axes = d.rng.permutation(np.flatnonzero(x.shape))[: d.int(1, x.ndim)].tolist()
    lengths = d.one([d.int(1, 5) for _ in axes], *[None] * (min(x.shape) > 1))
    return ({"s": lengths, "axes": axes, "norm": _norm(d)},)


of_x("fft.fft fft.ifft fft.irfft fft.hfft", _along_one, "c", 2)
of_x("fft.rfft fft.ihfft", _along_one, "f", 2)
of_x("fft.fftn fft.ifftn fft.irfftn", _along_several, "c", 2)
of_x("fft.rfftn", _along_several, "f", 2)
of_x("fft.fftshift fft.ifftshift", lambda d, x: ({"axes": d.one(None, d.axis(x))},), "fc", 1)
calls("fft.fftfreq fft.rfftfreq", lambda d: (d.int(1, 6), {"d": d.one(1.0, 0.25)}))
