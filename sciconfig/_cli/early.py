"""Make the settings hold for a script that does not ask for them.

Loading the backend first would pass every deadline before the script's own ``set_backend``, and
would guess at the framework. So each package gets the settings at the end of its own import,
which is the first moment at which the script could see them.
"""

from __future__ import annotations

import os
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from sciconfig._backends import registry
from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._runtime.choice import DETECTED
from sciconfig._runtime.plan import Plan
from sciconfig._runtime.state import runtime
from sciconfig._settings import environment
from sciconfig._settings.entries import Entry, Level
from sciconfig._settings.table import SETTINGS
from sciconfig._util.imports import is_imported, when_imported
from sciconfig._util.messages import warn_once
from sciconfig.errors import ConfigError

#: These import their framework, and take some of its settings, so they must finish first.
_FRONT_ENDS = ("keras", "tf_keras")
_NUMPY = "numpy"


class Refused(BaseException):
    """A setting that was refused during an import. The script must not catch it and go on."""


def _is_importing(package: str) -> bool:
    # Private, and the only way to ask.
    spec = getattr(sys.modules.get(package), "__spec__", None)
    return bool(getattr(spec, "_initializing", False))


def _seed() -> Entry | None:
    entry = runtime.entries().get("random_seed")
    return None if entry is None or entry.value is None else entry


def export(entries: list[Entry]) -> None:
    """Hand flags down as variables, to workers that start afresh and to DeepXDE itself."""
    for entry in entries:
        # A child inherits our mask and caps, and would count GPU ids within that mask.
        if entry.level is not Level.FLAG or entry.name in ("devices", "gpu_memory"):
            continue
        row = SETTINGS[entry.name]
        if entry.name == "backend":
            os.environ.pop(row.variable, None)
            os.environ[row.other_variables[0]] = entry.value
        else:
            os.environ[row.variable] = str(entry.value).lower()


class Early:
    def __init__(self) -> None:
        self._is_busy = False
        self._reached: set[str] = set()
        #: The seed that each package was given before the load.
        self._seeds: dict[str, Entry] = {}
        self._specs: dict[str, BackendSpec] = {}
        self._watched: tuple[str, ...] = ()
        #: Undoes what the import now under way draws from Python's and NumPy's generators.
        self._undo_draws = ExitStack()

    def start(self) -> None:
        """Seed Python, and wait for the imports. The entries are already written."""
        backend = runtime.chosen_backend()
        specs = [*registry.built_in(), registry.find(backend.value)]
        frameworks = {spec.framework for spec in specs} - {_NUMPY}
        self._watched = (*frameworks, *_FRONT_ENDS)
        if backend.source != DETECTED:
            environment.write({**environment.written(), **specs[-1].controls.variables()})
        runtime.around_apply = self._around_apply
        for package in self._watched:
            when_imported(package, self, partial(self._after_import, package))
        seed = _seed()
        if seed is not None:
            random.seed(seed.value)
            self._seeds["random"] = seed
            sys.meta_path.insert(0, self)
            if is_imported(_NUMPY):
                self._seed_numpy(seed)
            else:  # The script may have variables to set before NumPy loads.
                when_imported(_NUMPY, self, lambda: self._seed_numpy(seed))
        self._after_import("")

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """Finds nothing, but sees an import begin. That of JAX draws from NumPy."""
        if name in self._watched and self._is_outermost(name):
            self._undo_draws = ExitStack()
            self._keep(self._undo_draws, "random")
            if is_imported(_NUMPY):
                self._keep(self._undo_draws, _NUMPY)
            else:
                self._undo_draws.callback(lambda: self._seed_numpy(self._seeds["random"]))

    def _is_outermost(self, package: str) -> bool:
        others = (name for name in self._watched if name != package)
        return not (self._is_busy or any(map(_is_importing, others)))

    def _seed_numpy(self, seed: Entry) -> None:
        import numpy as np

        np.random.seed(seed.value)
        self._seeds[_NUMPY] = seed

    def _after_import(self, package: str) -> None:
        if not self._is_outermost(package):
            return
        self._undo_draws.close()
        try:
            backend = runtime.chosen_backend()
            chosen = registry.find(backend.value)
            is_named = backend.source != DETECTED
            if is_named and chosen.framework in self._watched and is_imported(chosen.framework):
                runtime.load()
            for spec in registry.detect():
                if spec.framework in self._watched and is_imported(spec.framework):
                    self._reach(spec, lenient=is_named or spec != chosen)
        except ConfigError as error:
            raise Refused(str(error)) from error

    def _reach(self, spec: BackendSpec, lenient: bool) -> None:
        """Give a framework the settings, and leave the choice of backend open."""
        if spec.framework in self._reached:
            return
        self._reached.add(spec.framework)
        if runtime.loaded is None:
            plan, driver = Plan(spec, runtime.entries(), runtime.plan), runtime.driver(spec)
            with ExitStack() as undo:
                driver.accept(driver.vet(plan, SETTINGS, lenient), undo)
                environment.write({**environment.written(), **driver.variables(plan)})
                driver.apply(plan, (), undo)
                undo.pop_all()
            for message in plan.warnings:
                warn_once(message, message)
            driver.review(plan)
        seed = _seed()
        if seed is not None:
            with ExitStack() as keep:
                self._keep(keep, "random", _NUMPY)  # Keras seeds these two as well.
                spec.controls.generators.seed(seed.value)
            self._seeds[spec.framework], self._specs[spec.framework] = seed, spec

    def _keep(self, keep: ExitStack, *packages: str) -> None:
        for package in packages:
            if package == "random":
                keep.callback(random.setstate, random.getstate())
            elif package == _NUMPY:
                import numpy as np

                keep.callback(np.random.set_state, np.random.get_state(legacy=False))
            else:
                keep.callback(self._specs[package].controls.generators.snapshot())

    @contextmanager
    def _around_apply(self, plan: Plan) -> Iterator[None]:
        """The load seeds everything. A generator that has that seed must not start over."""
        was_busy, self._is_busy = self._is_busy, True
        try:
            with ExitStack() as keep:
                if runtime.loaded is None:
                    seed = plan.entries.get("random_seed")
                    self._keep(keep, *(name for name, e in self._seeds.items() if e == seed))
                yield
            self._reached.update(name for name in self._watched if is_imported(name))
        finally:
            self._is_busy = was_busy
