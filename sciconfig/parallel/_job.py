"""The life of one rank: a handshake with the others at the load, a late engine, and leaving.

The handshake settles the entropy while all ranks are at the same point, so that a draw on one
rank alone waits for nobody. It leaves the engine open, and makes no torch.distributed group.
"""

from __future__ import annotations

import functools
import secrets
import zlib
from contextlib import suppress
from typing import Any

from sciconfig._hardware import launcher
from sciconfig._runtime.state import runtime
from sciconfig._settings.entries import Level
from sciconfig._util.imports import is_installed
from sciconfig._util.messages import caller, log
from sciconfig.errors import BackendUnavailableError, ConfigError, UnsupportedError
from sciconfig.parallel import _torch
from sciconfig.parallel._agreement import END, Fact, Facts, Step, compare, meet
from sciconfig.parallel._engine import Engine
from sciconfig.parallel._horovod import Horovod
from sciconfig.parallel._mpi import Mpi

_SHARED = ("backend", "default_float", "random_seed", "parallel_scaling")
#: Those of them that a caller makes up for, by handing the first rank's state to the others.
may_differ: set[str] = set()


def _settings() -> list[Fact]:
    entries, values = runtime.entries(), {name: runtime.current[name] for name in _SHARED}
    values["parallel_scaling"] = values["parallel_scaling"] or "weak"
    if values["default_float"] != "mixed":
        values["default_float"] = runtime.float_name()
    return [
        Fact(name, repr(value), entries[name].where if name in entries else "default")
        for name, value in values.items()
        if name not in may_differ
    ]


def _unsettled() -> list[str]:
    """What the program has set. Another rank may have loaded before it reached that line."""
    entries = runtime.entries()
    outside = (Level.FILE, Level.VARIABLE)
    names = [name for name in _SHARED[1:] if name in entries and entries[name].level not in outside]
    is_native = "default_float" not in entries and runtime.float_name() != "float32"
    return [*names, "default_float"] if is_native else names


class Job:
    def __init__(self, launch: launcher.Launch) -> None:
        self.launch = launch
        self._entropy: int | None = None
        #: Wherever the job runs on MPI, the ranks check each step there, whatever the engine.
        self._mpi: Mpi | None = None
        self._engine: Engine | None = None
        #: The settings that must agree, and the plan and float type that they were read under.
        self._settings: tuple[object, Facts] | None = None
        #: By name, the last call of ``sample`` under strong scaling since the last collective.
        self._samples: dict[str, Fact] = {}

    def on_load(self) -> None:
        launch = self.launch
        log.info("rank %d of %d, started by %s", launch.rank, launch.size, launch.launcher)
        if launcher.is_managed(launch) and launcher.is_the_rank():
            # The engine may yet be changed. If it is not, its first use says what to install.
            with suppress(BackendUnavailableError):
                if runtime.engine() != "torch" or _torch.has_address():
                    self._handshake()

    def entropy(self) -> int:
        """A random number that is the same on every rank."""
        if self._entropy is None and not launcher.is_the_rank():
            return secrets.randbits(128)
        self._handshake()
        assert self._entropy is not None
        launcher.shared_so_far[:] = ["the entropy of their random streams"]
        return self._entropy

    def comm(self) -> Any:
        self._refuse_child()
        if self._runs_on_mpi(runtime.engine()):
            self._handshake()
        return self._mpi and self._mpi.world

    def hvd(self) -> Any:
        if runtime.engine() != "horovod":
            return None
        engine = self.engine()
        assert isinstance(engine, Horovod)
        return engine.module

    def engine(self) -> Engine:
        if self._engine is None:
            self._refuse_child()
            self._handshake()
        if self._engine is None:
            if self._mpi is not None:
                choice = Fact("parallel_engine", repr(runtime.engine()))
                meet(self._mpi, Step("reached its first collective", [choice]))
            return self._start()
        return self._engine

    def meet(self, step: Step, weight: float = 0.0) -> float:
        """Begin a collective. Gives the sum of the ranks' weights."""
        self._refuse_child()
        engine = self.engine()
        state = runtime.plan, runtime.float_name()
        if self._settings is None or self._settings[0] != state:
            self._settings = state, Facts(_settings())
        also = [self._settings[1]]
        if self._samples:
            also.append(Facts(sorted(self._samples.values())))
            self._samples.clear()
        return meet(self._mpi or engine, step, weight, also)

    def note_sample(self, name: str, n: int, key: int) -> None:
        """The next collective checks that the ranks took their shares from the same rows."""
        earlier = self._samples.get(name)
        history = zlib.crc32(f"{earlier and earlier.value} {n} {key}".encode())
        subject = f"parallel.sample(name={name!r})"
        self._samples[name] = Fact(subject, f"n = {n} in draw {history:08x}", is_optional=True)

    def leave(self) -> None:
        """Wait for the others, as MPI_Finalize would. One that is in a collective is told."""
        if self._entropy is None and self._may_be_awaited():
            with suppress(ConfigError):
                self._mpi = Mpi(self.launch)
                self._mpi.exchange(self._handshake_message([], list(_SHARED)))
        while self._mpi is not None:
            with suppress(ConfigError):  # The others may catch their error, and go on.
                meet(self._mpi, END)
                return

    def _may_be_awaited(self) -> bool:
        """Whether ranks that have loaded may wait for a handshake with this one, which has not."""
        if runtime.loaded or self.launch.launcher not in launcher.ON_MPI:
            return False
        with suppress(ConfigError):
            return bool(runtime.current["parallel_engine"] not in ("torch", "none"))
        return False

    def _refuse_child(self) -> None:
        if not launcher.is_the_rank():
            raise UnsupportedError(
                f"This process is a child of rank {self.launch.rank}, and cannot take its place "
                "in a collective. Make the call in the rank, or start the child with the "
                "variables from sciconfig.to_environ(), which make it a run of its own."
            )

    def _runs_on_mpi(self, engine: str | None) -> bool:
        is_possible = self.launch.launcher in launcher.ON_MPI and is_installed("mpi4py")
        return engine == "mpi" or (engine == "horovod" and is_possible)

    def _handshake_message(self, facts: list[Fact], unsettled: list[str]) -> dict[str, Any]:
        rank, entropy = self.launch.rank, secrets.randbits(128)
        return {"rank": rank, "entropy": entropy, "facts": facts, "unsettled": unsettled}

    def _handshake(self) -> None:
        name = runtime.engine()  # This may load, and so do the handshake.
        if self._entropy is not None:
            return
        launcher.enrol(self.launch)
        own = self._handshake_message(_settings(), _unsettled())
        if self._runs_on_mpi(name):
            self._mpi = Mpi(self.launch)
            messages = self._mpi.exchange(own)
        elif name == "torch" and launcher.is_managed(self.launch) and _torch.has_address():
            messages = [_torch.first_value_offered(self.launch, own), own]
        else:
            messages = self._start().exchange(own)
        self._entropy = messages[0]["entropy"]
        skipped = {name for message in messages for name in message["unsettled"]}
        compare({g["rank"]: [f for f in g["facts"] if f[0] not in skipped] for g in messages})

    def _start(self) -> Engine:
        name, framework = runtime.engine(), runtime.load().framework
        if name == "horovod":
            self._engine = Horovod(self.launch, framework)
        elif name == "torch":
            self._engine = _torch.Torch(self.launch)
        else:
            self._engine = self._mpi = self._mpi or Mpi(self.launch)
        runtime.close("parallel_engine", f"the {name} engine was started at {caller()[1]}")
        log.info("the ranks use the %s engine", name)
        return self._engine


@functools.cache
def job(launch: launcher.Launch) -> Job:
    return Job(launch)


def current() -> Job | None:
    """None in one process."""
    launch = launcher.current()
    return job(launch) if launch.size > 1 else None
