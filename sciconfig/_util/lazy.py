"""A module whose names load on first use, so that importing it costs nothing."""

from __future__ import annotations

import sys
from importlib import import_module
from types import FrameType, FunctionType, ModuleType

LIVE = (
    "backend_name",
    "real",
    "mixed",
    "random_seed",
    "jax_random_seed",
    "xla_jit",
    "autodiff",
    "parallel_scaling",
    "world_size",
    "rank",
    "comm",
    "hvd",
)
#: The other settings, which read as their value. ``backend``, ``kernels`` and ``default_float``
#: are taken by modules and a function.
PLAIN = (
    "parallel_engine",
    "devices",
    "gpu_memory",
    "gpu_preallocate",
    "intra_op_threads",
    "inter_op_threads",
    "tf32",
    "torch_compile",
    "compile_cache",
    "check_nans",
    "deterministic",
    "kernel_cache_size",
    "deepxde_one_pass",
)
_READABLE = frozenset((*LIVE, *PLAIN))
#: Packages that read attributes only to show them.
_ONLOOKERS = frozenset(
    ("inspect", "pydoc", "rlcompleter", "_pyrepl", "jedi", "IPython", "_pydevd_bundle", "doctest")
)


def is_looking() -> bool:
    """Whether the attribute being read is wanted by completion, help or a debugger."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package != "sciconfig":
            return package in _ONLOOKERS
        frame = frame.f_back
    return False


class _LiveModule(ModuleType):
    #: For each name, the module that defines it, or that it is.
    _homes: dict[str, str]
    #: The module that reads and assigns the live attributes.
    _live_home: str

    def __getattr__(self, name: str) -> object:
        if name in _READABLE:
            return import_module(self._live_home).read(name)
        if name not in self._homes:
            raise _no_attribute(self, name)
        home = import_module(self._homes[name])
        is_submodule = home.__name__ == f"{self.__name__}.{name}"
        value = vars(self)[name] = home if is_submodule else getattr(home, name)
        return value

    def __setattr__(self, name: str, value: object) -> None:
        """A plain assignment to a live attribute would hide the real value for good."""
        is_plain = name.startswith("_") or (
            name not in _READABLE and isinstance(value, (ModuleType, FunctionType))
        )
        if is_plain or not import_module(self._live_home).assign(self.__name__, name, value):
            super().__setattr__(name, value)

    def __reduce__(self) -> tuple[object, ...]:
        return import_module, (self.__name__,)

    def __delattr__(self, name: str) -> None:
        if name in _READABLE:
            raise AttributeError(
                f"{self.__name__}.{name} cannot be deleted or patched. Use sciconfig.override()."
            )
        super().__delattr__(name)

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *self._homes, *_READABLE})


def _no_attribute(module: ModuleType, name: str) -> AttributeError:
    if name.startswith("_"):  # The import system asks for these, and must not pay for a hint.
        return AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
    from sciconfig._util.hints import no_attribute

    return no_attribute(module.__name__, name, (n for n in dir(module) if not n.startswith("_")))


def install(module: str, live: str, homes: dict[str, tuple[str, ...]]) -> None:
    """Give a module the live attributes, and the names listed under each home."""
    vars(sys.modules[module])["_homes"] = {n: home for home, names in homes.items() for n in names}
    vars(sys.modules[module])["_live_home"] = live
    sys.modules[module].__class__ = _LiveModule
