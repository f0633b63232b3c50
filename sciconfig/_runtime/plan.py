"""Work out what the framework must hold, from the settings, the hardware and the launcher."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._hardware import launcher, masks, memory
from sciconfig._runtime.engine_choice import choose_engine
from sciconfig._settings import environment
from sciconfig._settings.entries import Entry
from sciconfig._util.messages import blame
from sciconfig.errors import BackendUnavailableError, TooLateError, UnsupportedError


class Plan:
    """The targets for the controls.

    Most are the setting's own value. ``devices`` is a ``Selection``, ``gpu_memory`` is ``Caps``,
    ``parallel_engine`` is the engine or absent, and ``deterministic`` is "strict", "implied" (by
    a seed) or "off".
    """

    def __init__(
        self,
        spec: BackendSpec,
        entries: Mapping[str, Entry],
        previous: Plan | None = None,
        is_settled: bool = False,
    ) -> None:
        """With ``is_settled``, a mask that the program has changed since then is ignored."""
        self.spec = spec
        self.entries = entries
        self.launch = launcher.current(is_own_run=self.value("parallel_engine") == "none")
        self.targets = {name: e.value for name, e in entries.items() if e.value is not None}
        #: Targets that nobody asked for, with their origin. A refusal of one is only a warning.
        self.implied: dict[str, str] = {}
        #: Targets with nothing to act on, already warned of. A refusal of one is dropped.
        self.without_effect: set[str] = set()
        self.warnings: list[str] = []
        with self.blame("parallel_engine"):
            requested = self.targets.pop("parallel_engine", "auto")
            engine = choose_engine(requested, spec, self.launch)
            if requested == "none" and launcher.shared_so_far:
                raise TooLateError(
                    f"cannot be applied: the ranks already share {launcher.shared_so_far[0]}. Set "
                    "it at the top of the program, or run with SCICONFIG_PARALLEL_ENGINE=none."
                )
        if engine is not None:
            self.targets["parallel_engine"] = engine
        self._plan_determinism()
        self._inherited_masks: list[str | None] = (
            previous._inherited_masks
            if previous and is_settled
            else list(map(environment.inherited, masks.NAMES))
        )
        if previous is not None and previous._inherited_masks != self._inherited_masks:
            previous = None
        if previous is not None and previous._hardware_request() == self._hardware_request():
            self._keep_hardware(previous)
        else:
            self._plan_devices(previous)
            self._plan_memory()
            self._plan_threads()
        self._plan_sharing()

    def value(self, name: str) -> Any:
        entry = self.entries.get(name)
        return None if entry is None else entry.value

    def blame(self, name: str) -> AbstractContextManager[None]:
        if name in self.implied:
            return blame(name, "auto", self.implied[name])
        entry = self.entries.get(name)
        return blame(name, self.value(name), entry.where if entry else "default")

    def _plan_determinism(self) -> None:
        mode = self.targets.pop("deterministic", "auto")
        if mode != "auto":
            self.targets["deterministic"] = "strict" if mode else "off"
        elif "random_seed" in self.targets and not self.entries["random_seed"].drawn:
            self.targets["deterministic"] = "implied"
            self.implied["deterministic"] = f"the seed in {self.entries['random_seed'].where}"

    _HARDWARE_SETTINGS = ("devices", "gpu_memory", "gpu_preallocate", "intra_op_threads")

    def _hardware_request(self) -> tuple[Any, ...]:
        return (self.launch, *map(self.value, self._HARDWARE_SETTINGS))

    def _keep_hardware(self, previous: Plan) -> None:
        """Look at the machine once: free memory moves, and frameworks write variables."""
        for name in ("devices", "gpu_memory", "intra_op_threads"):
            if name in previous.targets:
                self.targets[name] = previous.targets[name]
            if name in previous.implied:
                self.implied[name] = previous.implied[name]
        self.without_effect = previous.without_effect

    @cached_property
    def _visible(self) -> masks.Visible:
        return masks.Visible()

    def _plan_devices(self, previous: Plan | None) -> None:
        request = self.targets.pop("devices", None)
        if request is None and not self.launch.has_neighbours:
            return
        if request is None:
            self.implied["devices"] = f"local rank {self.launch.local_rank}"
        # The GPUs with the most free memory are others by now, so keep the first answer.
        is_same_rank = previous and previous.launch == self.launch
        if previous and is_same_rank and request and request == previous.value("devices"):
            self.targets["devices"] = previous.targets["devices"]
            return
        if request in ("cpu", "mps"):
            self.targets["devices"] = masks.no_gpus() if request == "cpu" else masks.APPLE_GPU
            return
        try:
            with self.blame("devices"):
                slots = self._visible.choose(request or "auto")
        except BackendUnavailableError as error:
            if request is not None:
                raise
            self.warnings.append(f"{error} Until then the ranks all see the same GPUs.")
            return
        if slots or request is not None:
            selection = self._own_gpus(slots)
            self.targets["devices"] = selection._replace(is_optional=request in (None, "auto"))
        if request and request.startswith(("auto:", "GPU-")) and self._visible.mask is not None:
            self._warn_if_order_in_doubt("devices")

    def _own_gpus(self, slots: list[masks.Slot]) -> masks.Selection:
        launch, visible = self.launch, self._visible
        if not (slots and launch.has_neighbours):
            return visible.selection(slots)
        slots = visible.divided(slots)
        own = visible.selection([slots[launch.local_rank % len(slots)]])
        own = own._replace(is_shared=launch.local_size > len(slots))
        # A run of its own sees its GPU alone, as cuda:0. A rank's program counts by local rank,
        # but many drivers show a process only the first MIG instance of its mask.
        if len(slots) == 1 or launch.size == 1 or any(masks.is_mig(s.entry) for s in slots):
            return own
        return own._replace(among=visible.selection(slots))

    def _plan_sharing(self) -> None:
        """JAX and TensorFlow take most of a GPU at the start, and the next rank would find none."""
        gpus, control = (
            self.targets.get("devices"),
            self.spec.controls.settings.get("gpu_preallocate"),
        )
        if not (gpus and gpus.is_shared and control and control.user_variables):
            return
        is_decided = "gpu_memory" in self.targets or "gpu_preallocate" in self.targets
        if not (is_decided or any(map(environment.inherited, control.user_variables))):
            self.targets["gpu_preallocate"] = False
            self.implied["gpu_preallocate"] = "ranks that share a GPU"

    def _warn_if_order_in_doubt(self, name: str) -> None:
        if self._visible.is_order_in_doubt:
            self.warnings.append(
                f"{name} = {self.value(name)!r} may reach the wrong GPU: this machine's GPUs "
                "differ, and CUDA numbers them fastest first. Set CUDA_DEVICE_ORDER=PCI_BUS_ID."
            )

    def _plan_memory(self) -> None:
        for name in ("gpu_memory", "gpu_preallocate"):
            if name not in self.targets:
                continue
            gpus = self.targets.get("devices")
            with self.blame(name):
                if gpus == masks.APPLE_GPU and self.targets[name]:
                    raise UnsupportedError(
                        "is not supported: Apple's GPU shares the machine's memory. Leave it unset."
                    )
                if name == "gpu_memory":
                    self.targets[name] = self._caps(self.targets[name])
            if not (masks.gpu_shows(environment.inherited) if gpus is None else gpus.ids):
                self.without_effect.add(name)
                self.warnings.append(
                    f"{name} = {self.value(name)!r} (from {self.entries[name].where}) has no "
                    "effect: this process has no GPU. Carrying on without it."
                )

    def _caps(self, limit: float | str) -> memory.Caps:
        gpus = self.targets.get("devices")
        if gpus is not None and not gpus.ids:
            return memory.caps(limit, gpus, 0)
        slots = self._visible.slots
        caps = memory.caps(limit, gpus or self._visible.selection(slots), len(slots))
        if gpus and not (self.launch.has_neighbours or caps.fraction or any(caps.given)):
            raise UnsupportedError(
                f"caps none of the chosen GPUs, whose ids are {', '.join(map(str, gpus.ids))}. "
                "Use the ids of the devices setting, or give one size for all."
            )
        if gpus is None or self._visible.mask is not None:
            self._warn_if_order_in_doubt("gpu_memory")
        return caps

    def _plan_threads(self) -> None:
        launch = self.launch
        if not launch.has_neighbours or "intra_op_threads" in self.targets:
            return
        given = launcher.threads_given(launch)
        self.targets["intra_op_threads"] = given or launcher.share_of_cores(launch)
        self.implied["intra_op_threads"] = "this rank's share of the cores"
        if launch.is_local_size_guessed and launch.local_size < launch.size and not given:
            self.warnings.append(
                f"The launcher ({launch.launcher}) does not say how many ranks share this machine, "
                f"so this one takes the cores that {launch.local_size} would each get. Set "
                "LOCAL_SIZE to that count, or set intra_op_threads."
            )
