"""Takes one call of an accelerated function to its kernel, or back to the plain function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable
from types import FunctionType
from typing import Any

from sciconfig._cgen.launch import support
from sciconfig._runtime.state import runtime
from sciconfig._transforms import active
from sciconfig._transforms.wrapping import Transformed
from sciconfig._util import tracing
from sciconfig._util.messages import log, show
from sciconfig.errors import InvalidValueError, KernelMismatchError
from sciconfig.kernels import _compiled, _factories, _keys
from sciconfig.kernels._arguments import CallLayout, Parameters, Values
from sciconfig.kernels._cache import CachedKernel, KernelCache, cache_of
from sciconfig.kernels._verify import Comparison, Mismatch, Unverifiable

ShapeFn = Callable[[Any, Any], Any]

_current = runtime.current
#: What a call gives when its caller is to run the plain function.
DECLINED = object()
#: The attribute that marks the wrapper of a method. Decorators above it copy it.
METHOD_MARK = "_sciconfig_kernel_method"


def _is_accelerated_method(item: Any) -> bool:
    return isinstance(item, (FunctionType, Transformed)) and hasattr(item, METHOD_MARK)


class KernelDispatcher:
    def __init__(self, f: Callable[..., Any], shape_fn: ShapeFn | None, parameters: Parameters):
        self.f, self.shape_fn, self.parameters = f, shape_fn, parameters
        self.is_method = bool(parameters.skipped)
        self.attribute: str = getattr(f, "__name__", type(f).__name__)
        owners = getattr(f, "__qualname__", "").split(".")[-2:-1]
        self.name = owners[0] if self.is_method and owners else self.attribute
        cache_of(self.name)
        self._layouts: dict[Hashable, CallLayout] = {}
        #: Once a trace has shown them. Each call would be a new key, and a new trace.
        self._has_side_effects = False
        #: For each class of ``self``: the registry's version, the cache and the factory.
        self._targets: dict[type | None, tuple[int, KernelCache, Any]] = {}

    def call(self, args: Values, kwargs: dict[str, Any]) -> Any:
        pattern = (len(args), *kwargs) if kwargs else len(args)
        layout = self._layouts.get(pattern) or self._add_layout(pattern, len(args), kwargs)
        if layout is None:
            return DECLINED
        values = (*args, *kwargs.values(), *layout.defaults) if kwargs else args + layout.defaults
        owner = None
        if self.is_method:
            owner = args[0] if isinstance(args[0], type) else type(args[0])
        target = self._targets.get(owner)
        if target is None or target[0] != _factories.version:
            target = self._add_target(owner)
        _, cache, factory = target

        everything = layout.everything(values)
        if factory is None and (self._has_side_effects or not _compiled.is_worthwhile(everything)):
            cache.count_fallback()
            return DECLINED
        settings: Any = runtime.trace_key()
        backend = support()
        kinds = tuple(_keys.kinds(everything, settings[-1], backend.device, []))
        try:
            if self.shape_fn is None:
                shape: Any = _keys.shapes(everything)
            elif layout.as_positions is None:
                shape = self.shape_fn(args, kwargs)
            else:
                shape = self._shape_by_position(layout, values, args, kwargs)
        except Exception as error:
            result = self.f(*args, **kwargs)  # If the arguments are at fault, it says so best.
            self._give_up(cache, "has no shape to be built from", error)
            cache.count_fallback()
            return result

        scope = backend.graph and backend.graph()
        if factory is None:  # The kernel holds self, so no other object takes its id.
            scope = scope, *map(id, args[: self.parameters.skipped])
        try:
            shape = tuple(shape)
            key: Hashable = self, shape, kinds, settings, scope
            entry = cache.entries.get(key)
        except TypeError:
            key = self, self._hashable(shape), kinds, settings, scope
            entry = cache.entries.get(key)

        if entry is not None and len(cache.entries) <= _current["kernel_cache_size"]:
            entry.used = next(cache.clock)
        else:
            entry = cache.find(key, lambda: self._build(cache, shape, layout, values))
        if entry is not None and entry.is_ready and not entry.is_compiled:
            return self._run(cache, entry, layout, values)
        if entry is None:
            cache.count_fallback()
            return DECLINED
        return self._run_with_care(cache, key, entry, layout, values)

    # A user's tf.function would otherwise rewrite all the code below this call, and complain.
    call.autograph_info__ = None  # type: ignore[attr-defined]

    # The parts of a key

    def _add_layout(self, pattern: Hashable, count: int, kwargs: Any) -> CallLayout | None:
        """None for a call that the plain function will refuse, or that has no ``self``."""
        if count < self.parameters.skipped:
            return None
        try:
            layout = CallLayout(self.parameters, count, list(kwargs))
        except TypeError:
            return None
        return self._layouts.setdefault(pattern, layout)

    def _add_target(self, owner: type | None) -> tuple[int, KernelCache, Any]:
        """The nearest class that has a kernel, of those whose method is this very function."""
        version, names = _factories.version, [self.name]
        if owner is not None:
            kinds = [kind for kind in owner.__mro__ if self._is_method_of(kind)]
            names = [self._name_in(kind, kinds[-1]) for kind in kinds] or names
        name = next((name for name in names if _factories.find(name) is not None), names[-1])
        target = self._targets[owner] = version, cache_of(name), _factories.find(name)
        return target

    def _name_in(self, kind: type, definer: type) -> str:
        """A class's kernel can replace one method only. Several are each named in full."""
        methods = (getattr(item, "__func__", item) for item in vars(definer).values())
        if len({inspect.unwrap(m) for m in methods if _is_accelerated_method(m)}) < 2:
            return kind.__name__
        name = f"{kind.__name__}.{self.attribute}"
        if _factories.find(kind.__name__) is not None and _factories.find(name) is None:
            cache_of(name).warn_once(
                "several methods",
                f"{kind.__name__} has several accelerated methods, so the kernel registered under "
                f"its name is not used for {self.attribute}. Register that one as {name!r}.",
            )
        return name

    def _is_method_of(self, kind: type) -> bool:
        method: Any = getattr(kind, self.attribute, None)
        return inspect.unwrap(getattr(method, "__func__", method)) is inspect.unwrap(self.f)

    def _shape_by_position(
        self, layout: CallLayout, values: Values, args: Values, kwargs: Any
    ) -> Any:
        """Required arguments reach ``shape_fn`` by position, unless it asks for one by name."""
        assert self.shape_fn and layout.as_positions
        try:
            others = {name: kwargs[name] for name in layout.other_keywords}
            return self.shape_fn(layout.as_positions(values), others)
        except KeyError:
            return self.shape_fn(args, kwargs)

    def _hashable(self, shape: Any) -> Hashable:
        try:
            return _keys.hashable(tuple(shape))
        except TypeError:
            raise InvalidValueError(
                f"The shape_fn of {self.name} gave {show(shape)}, which cannot key a kernel. "
                "Return a tuple or a list of numbers, strings and other hashable values."
            ) from None

    # Building

    def _give_up(self, cache: KernelCache, what: str, error: BaseException | None) -> None:
        cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}".rstrip(".")
        cache.warn_once(
            (self, what),
            f"The kernel for {cache.name} {what} ({cause}). The plain function runs instead.",
        )

    def _build(
        self, cache: KernelCache, shape: Any, layout: CallLayout, values: Values
    ) -> CachedKernel | None:
        factory, everything = _factories.find(cache.name), layout.everything(values)
        what = f"cannot be imported from {factory}"
        try:
            with support().untraced():
                make = None if factory is None else _factories.load(factory)
                what = "cannot be built"
                if make is None:
                    head = values[: self.parameters.skipped]
                    return CachedKernel(_compiled.build(self.f, head, everything), is_compiled=True)
                if _keys.is_unknown(shape, everything):
                    raise ValueError(f"the graph does not know all of the shape {tuple(shape)}")
                entry = CachedKernel(make(*shape), is_compiled=False)
                if not callable(entry.kernel):
                    raise TypeError(f"its factory gave {show(entry.kernel)}, not a callable")
                self._place(entry.kernel, everything)
                layout.cut(entry.kernel, len(layout.passed(values)))
        except Exception as error:
            self._give_up(cache, what, error)
            return None
        log.info("Built the kernel for %s at shape %s", cache.name, tuple(shape))
        return entry

    def _place(self, kernel: Any, values: Values) -> None:
        native, device = active.operands().native, support().device
        tensors = [x for x in _keys.tensors(values) if native.is_tensor(x)]
        if tensors:
            away = [x for x in tensors if device and device(x) is not None]
            support().place(kernel, (away or tensors)[0])

    # Running

    def _run(
        self, cache: KernelCache, entry: CachedKernel, layout: CallLayout, values: Values
    ) -> Any:
        if entry.is_compiled:
            return entry.kernel(layout.everything(values), layout.keyword_only)
        if layout.left_out:
            self._warn_of_left_out(cache, layout)
        passed = layout.passed(values)
        count = len(passed)
        try:
            cut = entry.cuts[layout, count]
        except KeyError:
            cut = entry.cuts[layout, count] = layout.cut(entry.kernel, count)
        if cut == count:
            return entry.kernel(*passed)
        names: Any = layout.names[cut - count :]
        return entry.kernel(*passed[:cut], **dict(zip(names, passed[cut:])))

    def _warn_of_left_out(self, cache: KernelCache, layout: CallLayout) -> None:
        for name in layout.left_out:
            cache.warn_once(
                (self, "left out", name),
                f"{cache.name} was given {name}, which its kernel does not receive. If the answer "
                "depends on it, add it to include_args and include_kwargs, or to the shape.",
            )

    def _plain(self, layout: CallLayout, values: Values) -> Any:
        head, everything = values[: self.parameters.skipped], layout.everything(values)
        cut = len(everything) - len(layout.keyword_only)
        return self.f(*head, *everything[:cut], **dict(zip(layout.keyword_only, everything[cut:])))

    def _run_with_care(
        self, cache: KernelCache, key: Any, entry: CachedKernel, layout: CallLayout, values: Values
    ) -> Any:
        """Run a kernel that is not verified yet, or one that ``jit`` may fail to compile."""
        try:
            if entry.is_ready or self._verify(cache, key[1], entry, layout, values):
                return self._run(cache, entry, layout, values)
        except Exception as error:
            if isinstance(error, KernelMismatchError):
                raise
            if not entry.is_compiled and not isinstance(error, Unverifiable):
                raise
            failure = error
        else:
            cache.count_fallback()
            return DECLINED
        result = self._plain(layout, values)  # If this fails too, the arguments were at fault.
        if not isinstance(failure, Unverifiable):
            self._give_up(cache, "cannot be compiled with jit", failure)
            self._has_side_effects |= isinstance(failure, tracing.SideEffect)
            cache.fail(key)
        elif not tracing.state.depth:  # Inside jit, it closes over a traced value.
            self._give_up(cache, "cannot be verified on these arguments", failure.__cause__)
        cache.count_fallback()
        return result

    def _verify(
        self,
        cache: KernelCache,
        shape: Any,
        entry: CachedKernel,
        layout: CallLayout,
        values: Values,
    ) -> bool:
        """Raise if the kernel is wrong. False inside a trace, where there are no values."""
        if any(map(active.is_traced, _keys.tensors(layout.everything(values)))):
            return False

        def plain(values: Any) -> Any:
            return self._plain(layout, values)

        def kernel(values: Any) -> Any:
            return self._run(cache, entry, layout, values)

        try:
            with support().untraced():
                comparison = Comparison(values, layout.labels)
                wanted = comparison.wanted(plain)
                if wanted is None:
                    return False
                comparison.values(plain, kernel, wanted)
                caveat = comparison.derivatives(plain, kernel, wanted.result)
        except Mismatch as mismatch:
            raise KernelMismatchError(
                f"The kernel for {cache.name} at shape {shape} {mismatch}. Fix the kernel, or "
                "run with kernels = 'off'."
            ) from mismatch.__cause__
        if caveat is not None:
            cache.warn_once((self, "partly verified"), caveat.sentence(cache.name))
        entry.is_ready = True
        return True
