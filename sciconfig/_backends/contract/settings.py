"""What a backend gives the runtime: a spec, and a control for each setting that it supports."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

Undo = Callable[[], None]
#: Every setting that is to be in force, resolved. One that is left alone is absent.
Targets = Mapping[str, Any]


@dataclass(frozen=True)
class BackendSpec:
    """Describes a backend without importing its framework.

    ``package`` holds three modules. ``controls`` has ``CONTROLS``, a :class:`Controls`, and must
    be importable without the framework. ``ops`` and ``transforms`` are imported after the
    settings are in place.
    """

    name: str
    package: str
    #: The top-level module whose presence says that the backend is installed.
    framework: str
    #: The command that installs the framework.
    install: str
    aliases: tuple[str, ...] = ()
    #: Distribution names that may provide the framework, to find its version unimported.
    distributions: tuple[str, ...] = ()
    #: The attribute of ``sciconfig.backend`` that is ``lib`` while this backend is active.
    handle: str | None = None
    #: The parallel engines that it works with. Under MPI, ``auto`` tries them in order.
    engines: tuple[str, ...] = ("mpi", "torch")
    #: Whether each op adds to a graph. What a loop gets from the host then stays an array.
    is_symbolic: bool = False
    #: Further environment variables that name a setting on this backend alone.
    variables: Mapping[str, str] = field(default_factory=dict)
    #: Further settings that a trace freezes on this backend.
    traced: tuple[str, ...] = ()
    #: The classes of its tensors and variables, as attributes of the framework's module.
    tensor_classes: tuple[str, ...] = ()

    def module(self, part: str) -> ModuleType:
        """Import ``controls``, ``ops`` or ``transforms``."""
        return importlib.import_module(f"{self.package}.{part}")

    @property
    def controls(self) -> Controls:
        controls: Controls = self.module("controls").CONTROLS
        return controls


class Control:
    """Puts one setting into one framework, and reads it back.

    ``check`` and ``variables`` run before the framework is imported, and the other methods only
    after it. A refusal is an ``UnsupportedError`` with the rest of a sentence that begins with
    the setting and its value: "cannot be applied: ...".
    """

    #: True if ``apply`` cannot be undone. It then goes last, when nothing else can fail.
    is_final = False
    #: True if another library can pass the deadline, so that ``too_late`` is asked before the
    #: framework's import too.
    is_shared = False
    #: True if ``apply`` has to look at the GPUs, which ends the choice of devices.
    starts_devices = False
    #: The framework's variables by which a user decides this. They outrank what we would imply.
    user_variables: tuple[str, ...] = ()

    def check(self, value: Any, targets: Targets) -> None:
        """Raise if the value can never be honoured."""

    def variables(self, value: Any, targets: Targets) -> Mapping[str, str | None]:
        """The environment variables that the framework reads at its start. None removes one."""
        return {}

    def probe(self, value: Any, targets: Targets) -> None:
        """Raise if this build of the framework, or its devices, cannot honour the value."""

    def too_late(self, value: Any) -> str | None:
        """Why the value can no longer take effect, or None while it can."""
        return None

    def apply(self, value: Any, targets: Targets) -> None:
        """Change the framework."""

    def replace_default(self) -> None:
        """Run once, where the framework's default gives another answer than the other backends.

        It must keep a value that differs from that default, since the program has chosen it.
        """

    def read(self) -> Any:
        """What the framework holds now, or None where it cannot be asked."""
        return None

    def snapshot(self) -> Undo:
        """A function that puts the framework back as it is now."""
        previous = self.read()
        return lambda: None if previous is None else self.apply(previous, {})

    def as_if_unset(self) -> Undo:
        """As ``snapshot``, for a framework that has read our variables at its import."""
        return self.snapshot()


class FloatControl(Control):
    """The control for ``default_float``."""

    def name(self) -> str:
        """The type that new tensors get now. It is never "mixed", and it is asked often."""
        return str(self.read())


class Generators:
    """A framework's own random generators."""

    def seed(self, seed: int | None) -> None:
        """Seed them all, layer initialisers included. None takes fresh entropy."""

    def offer(self, seed: int) -> bool:
        """As ``seed``, but give False and leave them be if the program has seeded them itself."""
        self.seed(seed)
        return True

    def prepare_fork(self, offset: int) -> Callable[[], None]:
        """In the parent: a function that gives the forked child numbers of its own.

        They follow from ``offset``, which differs between children, and from the parent's seed,
        which the program may have set itself. In the child it must wait for no thread.
        """
        seed = ((self.read() or 0) + offset) % 2**32
        return lambda: self.seed(seed)

    def read(self) -> int | None:
        """The seed that the framework holds, where it can be asked."""
        return None

    def get_state(self) -> dict[str, Any]:
        """Their state, as plain data that pickles."""
        return {}

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Restore what ``get_state`` gave."""

    def unsaved(self) -> list[str]:
        """The generators in use whose state ``get_state`` cannot hold."""
        return []

    def key(self, seed: int, index: int) -> Any:
        """The ``index``-th key from a seed, or None if the framework has no keys."""
        return None

    def snapshot(self) -> Undo:
        """A function that undoes any seeding and drawing from now on."""
        state = self.get_state()
        return lambda: self.set_state(state)


class Controls:
    """All that the runtime may ask of a framework, apart from ops and transforms."""

    def __init__(
        self, settings: Mapping[str, Control], generators: Generators | None = None
    ) -> None:
        #: A setting that needs a control, and has none here, is refused.
        self.settings = settings
        self.generators = generators or Generators()

    def variables(self) -> Mapping[str, str]:
        """Environment variables that the backend always needs before its import."""
        return {}

    def import_framework(self, name: str) -> None:
        """Import it, and undo any harm that its import does to the process."""
        importlib.import_module(name)

    def prepare(self) -> None:
        """Run once at load, after the import and before any setting is applied."""

    def starts_at_import(self) -> bool:
        """Whether the import alone starts the framework's devices."""
        return False

    def supports_gpu(self) -> bool:
        """Whether this build of the framework can use a GPU. Asking must not start one."""
        return False

    def xla(self, requested: bool | None, engine: str | None) -> bool | None:
        """What ``sciconfig.xla_jit`` is, given the setting and the parallel engine."""
        return bool(requested)

    def cautions(self) -> list[str]:
        """Warnings about the framework's present state. Each is given once."""
        return []

    def device(self, kind: str, index: int) -> Any:
        """The framework's own object for device ``index`` of ``kind``, "cpu" or "cuda"."""
        return kind if kind == "cpu" else f"{kind}:{index}"
