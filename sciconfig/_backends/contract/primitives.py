"""What a backend's ``ops`` module must define, and what it may."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Optional

from sciconfig.errors import BackendUnavailableError, UnsupportedError

#: A tensor of the backend in use. It is the framework's own, and which framework that is depends on
#: the run, so any narrower type would flag right code such as ``torch.sin(xp.ones(2))``.
Tensor = Any
Unary = Callable[[Tensor], Tensor]
Binary = Callable[[Tensor, Tensor], Tensor]
#: The axis is None, an int, or a tuple of ints that is not empty. The last is ``keepdims``.
Reduction = Callable[[Tensor, Any, bool], Tensor]
Shape = Sequence[Optional[int]]

DTYPES = ("float16", "float32", "float64", "uint8", "int8", "int16", "int32", "int64", "bool")
#: The further dtypes of the array API standard, which a backend need not have.
FURTHER_DTYPES = ("uint16", "uint32", "uint64", "complex64", "complex128")
SELU_ALPHA = 1.6732632423543772
SELU_SCALE = 1.0507009873554805

#: What the one-pass method may assume of an op. An "elementwise" one acts on each entry alone, a
#: "linear" one is linear in all its operands together, and a "bilinear" one in each of two.
Kind = Literal["elementwise", "linear", "bilinear", "other"]
#: None stands for zeros.
MaybeZeros = Sequence[Optional[Tensor]]


class TopK(NamedTuple):
    """What ``top_k`` gives."""

    values: Tensor
    indices: Tensor


class Rule(NamedTuple):
    """A function of tensors, with the derivative that it is to have.

    ``vjp`` and ``jvp`` are made of differentiable ops and may use ``ys``, so every order follows.
    For complex tensors, ``vjp`` is the conjugate transpose of ``jvp``.
    """

    name: str
    kind: Kind
    #: ``function(*xs)`` gives a list of tensors. It is never differentiated.
    function: Callable[..., Sequence[Tensor]]
    #: ``vjp(xs, ys, cotangents, wanted)`` gives a gradient for each x whose flag is set.
    vjp: Callable[[Sequence[Tensor], Sequence[Tensor], MaybeZeros, Sequence[bool]], MaybeZeros]
    #: ``jvp(xs, ys, tangents)`` gives a tangent for each y.
    #: A backend without a forward mode of its own never calls it.
    jvp: Any = None


class Primitives:
    """The contents of a backend's ``ops`` module.

    The module must define each name that is only annotated here. It may define each method, as
    a plain function, to replace the version that is composed of the others. These names are
    fixed: a later op has a default in its ``OpDef``, which a function of its name replaces.

    Primitives are called by position, with tensors of one dtype and with checked axes. A dtype
    is passed by name. They mean what NumPy's functions mean, to any order of derivative. Tensors
    have ``dtype``, ``shape``, arithmetic, ordering and basic indexing.
    """

    #: The framework's module.
    lib: Any
    #: The framework's dtype for each name in ``DTYPES``, and for "bfloat16" if it has one.
    dtypes: Mapping[str, Any]
    #: The name of the float type that new tensors take.
    default_float: Callable[[], str]
    #: The name of one of the framework's dtypes. Anything else gives None.
    dtype_name: Callable[[Any], str | None]
    is_tensor: Callable[[Any], bool]
    is_gpu_available: Callable[[], bool]

    #: A tensor from a NumPy array. A dtype of None keeps the array's.
    constant: Callable[[Any, str | None], Tensor]
    #: A new trainable tensor that starts as a copy of this one.
    variable: Unary
    to_numpy: Callable[[Tensor], Any]
    cast: Callable[[Tensor, str], Tensor]
    stop_gradient: Unary
    zeros: Callable[[Any, str], Tensor]
    ones: Callable[[Any, str], Tensor]
    zeros_like: Unary
    ones_like: Unary

    reshape: Callable[[Tensor, Any], Tensor]
    transpose: Callable[[Tensor, Sequence[int]], Tensor]
    broadcast_to: Callable[[Tensor, Any], Tensor]
    expand_dims: Callable[[Tensor, int], Tensor]
    squeeze: Callable[[Tensor, tuple[int, ...]], Tensor]
    flip: Callable[[Tensor, tuple[int, ...]], Tensor]
    roll: Callable[[Tensor, int, int], Tensor]
    concat: Callable[[list[Tensor], int], Tensor]
    stack: Callable[[list[Tensor], int], Tensor]

    sin: Unary
    cos: Unary
    sinh: Unary
    cosh: Unary
    tanh: Unary
    exp: Unary
    expm1: Unary
    log: Unary
    sqrt: Unary
    erf: Unary
    lgamma: Unary
    sigmoid: Unary
    softplus: Unary
    #: Its derivative at zero is zero.
    abs: Unary
    pow: Binary
    atan2: Binary
    where: Callable[[Tensor, Tensor, Tensor], Tensor]

    sum: Reduction
    mean: Reduction
    #: Equal entries share the gradient of ``min`` and ``max`` evenly.
    min: Reduction
    max: Reduction
    cumsum: Callable[[Tensor, int], Tensor]

    matmul: Binary
    #: Both operands are matrices, or stacks of them with the same leading shape.
    solve: Binary
    singular_values: Unary

    #: From an int64 array of shape (entries, rank), a tensor of values and a shape.
    sparse_tensor: Callable[[Any, Tensor, tuple[int, ...]], Any]
    is_sparse: Callable[[Any], bool]
    to_dense: Callable[[Any], Tensor]
    #: A sparse matrix times a dense one, in the dense one's dtype.
    sparse_matmul: Callable[[Any, Tensor], Tensor]

    #: Whether the module's tensors are NumPy's own arrays.
    host_arrays = False
    #: Whether a scalar beside a Python number gets 64 bits, as in NumPy 1. Loops undo that.
    widens_scalars = False
    #: Whether ``cumsum`` adds in a tree, so that its error does not grow with the length.
    cumsum_is_pairwise = False
    #: The primitives whose own derivative is missing or wrong at some order. They run under the
    #: rule in their ``OpDef``, which needs ``under_rule``.
    own_rules: Collection[str] = ()
    #: The same, for complex operands only.
    own_complex_rules: Collection[str] = ()
    #: For a dtype, the primitives that fail or are wrong for it. NumPy computes those.
    without_kernel: Mapping[str, Collection[str]] = MappingProxyType({})
    #: For a dtype, the primitives that lose digits. They run in their stable form, under a rule.
    inaccurate: Mapping[str, Collection[str]] = MappingProxyType({})
    #: Kernels that run before an op's default, and give None for operands that they leave to it.
    partial_kernels: Mapping[str, Callable[..., Tensor | None]] = MappingProxyType({})
    #: The framework's dtype for each name in ``FURTHER_DTYPES`` that it has.
    further_dtypes: Mapping[str, Any] = MappingProxyType({})

    def __init__(self, module: Any) -> None:
        adopt(self, module, Primitives)

    def under_rule(self, rule: Rule, xs: Sequence[Tensor]) -> Sequence[Tensor]:
        """``rule.function(*xs)``, with the rule as its derivative in both modes."""
        raise UnsupportedError(
            f"{rule.name} needs a derivative rule of its own, and this backend cannot attach one. "
            "Define under_rule in its ops module, or use a built-in backend."
        )

    def is_tracked(self, x: Tensor) -> bool:
        """Whether a derivative may pass through ``x``. It is asked often, and may err to True."""
        return True

    def holds(self, dtype: str) -> bool:
        """Whether a tensor can have this dtype, under the settings in force."""
        return dtype in self.dtypes or dtype in self.further_dtypes

    def check_range(self, array: Any) -> None:
        """Raise if a tensor made of this NumPy array would hold other numbers than it does."""

    def wrap_primitive(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The function that runs for one of the module's own ops."""
        return function

    def fuse(self, function: Callable[..., Any], *parameters: Any) -> Callable[..., Any]:
        """A long elementwise ``function(*xs, *parameters)``, as a function of its tensors."""
        return lambda *xs: function(*xs, *parameters)

    def sum_to_shape_of(self, g: Tensor, like: Tensor) -> Tensor:
        """Undoes a broadcast of ``like``. Only a backend whose lengths can be open needs it."""
        raise NotImplementedError

    def take_in_rows(self, x: Tensor, indices: Tensor) -> Tensor | None:
        """A gather along the last axis that a graph shows to keep rows apart, or else None."""
        return None

    def constant_like(self, array: Any, dtype: str | None, like: Tensor) -> Tensor:
        """``constant``, on the device of ``like``."""
        return self.constant(array, dtype)

    def index_range(self, n: int, like: Tensor) -> Tensor:
        """The default integers from zero below ``n``, made on the device of ``like``."""
        import numpy as np

        return self.constant_like(np.arange(n), "int64" if self.holds("int64") else "int32", like)

    def table(
        self, build: Callable[..., Any], args: Any, dtype: str | None, like: Tensor
    ) -> Tensor:
        """``build(*args)`` as a constant, on the device of ``like`` unless that is None.

        The array depends on its hashable arguments alone, so a backend may keep it on a GPU.
        """
        array = build(*args)
        return (
            self.constant(array, dtype) if like is None else self.constant_like(array, dtype, like)
        )

    def takes_host_data(self) -> bool:
        """False where an array would be uploaded to a GPU, or become a constant of a program."""
        return True

    def fast_path(
        self, name: str, op: Callable[..., Any], operands: int | None
    ) -> Callable[..., Any] | None:
        """A faster form of the composed ``op`` of ``xp``, such as "linalg.cross", or None.

        It takes the same arguments, and gives None for a call that it leaves to ``op``. Unless
        ``operands`` is None, so many tensors come first, and the rest only say what to compute.
        """
        return None

    def full_matmul(self, x: Tensor, y: Tensor) -> Tensor | None:
        """``matmul`` without TF32, in its derivatives too, or None if one call cannot ask that."""
        return None

    def has_product(self, x: Tensor) -> bool:
        """Whether the module's ``contract`` has a kernel for ``x``. If not, ``matmul`` serves."""
        return True

    def from_dlpack(self, x: Any) -> Tensor:
        """Another library's array that NumPy cannot take, where it is."""
        raise UnsupportedError(
            "from_dlpack got an array on a GPU or in bfloat16, which this backend cannot take. "
            "Copy it to the CPU first, and cast bfloat16 to float32."
        )

    def is_on_host(self, x: Tensor) -> bool:
        """False if ``jit`` runs each op at once, and a read of ``x`` would wait for a GPU."""
        return True

    def devices(self) -> Sequence[Any]:
        """The framework's own objects for its devices. New tensors go to the first."""
        return ["cpu"]

    def to_device(self, x: Tensor, device: Any) -> Tensor:
        """``x`` on a device, which is named in any way that the framework knows."""
        if device not in self.devices():
            raise ValueError("There is no such device")
        return x

    def on_host(self, function: Callable[..., Any], xs: Sequence[Tensor]) -> Any:
        """Call a function of arrays. It gives an array or a tuple of them, and so does this."""
        import numpy as np

        found = function(*[np.asarray(self.to_numpy(self.stop_gradient(x))) for x in xs])
        arrays = found if isinstance(found, tuple) else [found]
        ys = [self.constant_like(np.array(y), None, xs[0]) for y in arrays]
        return tuple(ys) if isinstance(found, tuple) else ys[0]

    def unwrap(self, x: Tensor) -> Tensor:
        """The tensor inside a variable that the other primitives cannot take."""
        return x

    def shape(self, x: Tensor) -> Shape:
        """The lengths of the axes, with None for one that a graph does not know yet."""
        shape: Shape = x.shape
        return shape

    def ndim(self, x: Tensor) -> int | None:
        """The number of axes, or None where a graph does not know it yet."""
        return len(x.shape)

    def regularizer(self, l1: float | None, l2: float | None, penalty: Unary) -> Any:
        """``penalty`` in the form that the framework's layers or optimisers take."""
        return penalty

    def square(self, x: Tensor) -> Tensor:
        return x * x

    def integer_power(self, x: Tensor, n: int) -> Tensor:
        # The general rule n x^(n - 1) reaches 0 * inf at zero after n + 1 derivatives.
        if n < 2:
            return x * 1 if n else self.ones_like(x)
        half = self.square(x if n < 4 else self.integer_power(x, n // 2))
        return half * x if n % 2 else half

    def maximum(self, x: Tensor, y: Tensor) -> Tensor:
        """Equal operands share the gradient evenly, and NaN spreads."""
        return self._choose(x > y, x < y, x, y)

    def minimum(self, x: Tensor, y: Tensor) -> Tensor:
        return self._choose(x < y, x > y, x, y)

    def _choose(self, first: Tensor, second: Tensor, x: Tensor, y: Tensor) -> Tensor:
        if "float" in str(self.dtype_name(x.dtype)):
            y = self.where(second, y, x * 0.5 + y * 0.5)
        return self.where(first, x, y)

    def relu(self, x: Tensor) -> Tensor:
        return self.where(x <= 0, self.zeros_like(x), x)

    def elu(self, x: Tensor) -> Tensor:
        return self._exponential_unit(x, 1.0)

    def selu(self, x: Tensor) -> Tensor:
        return self._exponential_unit(x, SELU_ALPHA) * SELU_SCALE

    def _exponential_unit(self, x: Tensor, alpha: float) -> Tensor:
        positive = x > 0
        # The branch that is not taken must not overflow, or its gradient is NaN.
        left = self.expm1(self.where(positive, self.zeros_like(x), x))
        return self.where(positive, x, left if alpha == 1 else left * alpha)

    def silu(self, x: Tensor) -> Tensor:
        return x * self.sigmoid(x)

    def gelu(self, x: Tensor) -> Tensor:
        return x * (self.erf(x * math.sqrt(0.5)) * 0.5 + 0.5)

    def prod(self, x: Tensor, axis: Any, keepdims: bool) -> Tensor:
        """Its derivatives must hold where an entry is zero."""
        return product_by_halves(x, axis, keepdims, self.sum, self.ones_like)


def product_by_halves(
    x: Tensor, axis: Any, keepdims: bool, total: Reduction, ones_like: Unary
) -> Tensor:
    """A product made of multiplications, for a framework whose own rule divides by each entry."""
    rank = len(x.shape)
    axes = range(rank) if axis is None else [axis] if isinstance(axis, int) else axis
    for each in axes:
        if not -rank <= each < rank:
            raise IndexError(each)
        before, left_over = (slice(None),) * (each % rank), []
        if x.shape[each] == 0:
            x = ones_like(total(x, each, True))
        while x.shape[each] > 1:
            half, odd = divmod(x.shape[each], 2)
            if odd:
                left_over.append(x[(*before, slice(2 * half, None))])
            x = x[(*before, slice(0, half))] * x[(*before, slice(half, 2 * half))]
        for factor in left_over:
            x = x * factor
    return total(x, axis, keepdims)


def adopt(target: object, module: Any, interface: type) -> None:
    """Copy what ``module`` defines of ``interface`` onto ``target``, and name what it lacks."""
    table = getattr(module, "NATIVE", None)
    defined = table.functions() if table else {}
    annotated = getattr(interface, "__annotations__", {})  # Python 3.9 has none that is empty.
    names = [name for name in (*annotated, *vars(interface)) if name[0] != "_"]
    defined.update({name: getattr(module, name) for name in names if hasattr(module, name)})
    missing = [name for name in names if name not in defined and not hasattr(interface, name)]
    if missing:
        raise BackendUnavailableError(
            f"{module.__name__} is not a complete backend: it lacks {', '.join(missing)}. "
            f"{interface.__module__}.{interface.__name__} describes what it must define."
        )
    vars(target).update(defined)
