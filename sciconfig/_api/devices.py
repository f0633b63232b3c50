"""Devices as values: list them, and read Lightning's way of asking for them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from sciconfig._hardware.masks import Visible
from sciconfig._runtime.state import runtime
from sciconfig._settings import device_grammar
from sciconfig._settings.parsers import as_integer, choice
from sciconfig._util.messages import blame, show
from sciconfig.errors import BackendUnavailableError, InvalidValueError, UnsupportedError

_CHOICES = "Choices: cpu, cuda, auto, auto:N, a count, -1 for all, or a list of ids."
_accelerator = choice("an accelerator that sciconfig has", "auto", "cpu", "gpu", "cuda")


@dataclass(frozen=True)
class Device:
    """The CPU, or a GPU by its index among those that the process sees.

    ``Device("cuda", 1)`` and ``Device("cuda:1")`` are the same. Memory is in bytes.
    """

    type: str = "cpu"
    index: int = 0
    name: str | None = field(default=None, compare=False)
    uuid: str | None = field(default=None, compare=False)
    free_memory: int | None = field(default=None, compare=False)
    total_memory: int | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        kind, _, number = str(self.type).lower().partition(":")
        index = as_integer(number or self.index)
        if kind not in ("cpu", "cuda", "gpu") or index is None or index < 0:
            raise InvalidValueError(
                f"Device({show(self.type)}, {show(self.index)}) is not a device. "
                "Choices: 'cpu', or 'cuda' with an index from 0."
            )
        object.__setattr__(self, "type", "cpu" if kind == "cpu" else "cuda")
        object.__setattr__(self, "index", index)

    def __str__(self) -> str:
        return "cpu" if self.type == "cpu" else f"cuda:{self.index}"

    def native(self) -> Any:
        """The backend's own object for this device. On JAX, making one starts the runtime."""
        spec = runtime.load()
        try:
            return spec.controls.device(self.type, self.index)
        except (RuntimeError, IndexError, ValueError) as error:
            raise UnsupportedError(
                f"{self} is not a device that {spec.name} can use: {error}. "
                "Take one from list_devices(), with a GPU build of the framework."
            ) from error


def list_devices() -> list[Device]:
    """The GPUs that the process sees now, with their memory. This starts no CUDA context."""
    try:
        return [Device("cuda", slot.id, *slot.card) for slot in Visible.now().slots]
    except BackendUnavailableError as error:
        raise BackendUnavailableError(f"list_devices() {error}") from None


def _gpus(available: int | None) -> list[Device]:
    if available is None:
        return list_devices()
    count = as_integer(available)
    if count is None or not 0 <= count <= device_grammar.MAX_ID:
        raise InvalidValueError(f"cannot be checked: available = {show(available)} is not a count.")
    return [Device("cuda", index) for index in range(count)]


def _take(ids: list[int], gpus: list[Device]) -> list[Device]:
    if max(ids) >= len(gpus):
        raise UnsupportedError(
            f"needs GPU {max(ids)}, and there are {len(gpus)} GPUs. Ask for fewer, or for 'auto'."
        )
    return [gpus[index] for index in ids]


def _coerce(spec: Any, available: int | None) -> list[Device]:
    text, items, count = (
        device_grammar.text_of(spec),
        device_grammar.items_of(spec),
        as_integer(spec),
    )
    if spec is None or text == "cpu" or count == 0 or items == []:
        return [Device()]
    if items is None and text is not None and text.startswith(("cuda:", "gpu:")):
        items = [text]
    if items is not None:
        ids = [i for i in map(device_grammar.id_of, items) if i is not None and i >= 0]
        if len(ids) < len(items):
            raise InvalidValueError(f"is not a list of GPU ids. {_CHOICES}")
        device_grammar.refuse_repeats(ids)
        return _take(ids, _gpus(available))
    if text == "auto":
        return _gpus(available) or [Device()]
    if count == -1:
        gpus = _gpus(available)
        return gpus or _take([0], gpus)
    wanted = 1 if text in ("cuda", "gpu") else device_grammar.auto_count(text) or count
    if wanted is None or wanted < 0:
        raise InvalidValueError(f"does not name devices. {_CHOICES}")
    gpus = _gpus(available)
    _take([wanted - 1], gpus)
    return gpus[:wanted]


def coerce_devices(spec: Any, available: int | None = None) -> list[Device]:
    """Read Lightning's ``devices``, where a bare number is a count. This changes nothing.

    ``available`` is the number of GPUs, found when it is not given.
    """
    with blame("devices", spec, "coerce_devices()"):
        return _coerce(spec, available)


def coerce_accelerator_devices(
    accelerator: str, devices: Any, available: int | None = None
) -> list[Device]:
    """Read Lightning's pair of ``accelerator`` and ``devices``. This changes nothing."""
    with blame("accelerator", accelerator, "coerce_accelerator_devices()"):
        kind = _accelerator(accelerator)
    with blame("devices", devices, "coerce_accelerator_devices()"):
        if kind in ("gpu", "cuda") or (kind == "auto" and _gpus(available)):
            return _coerce(devices, available)
        is_one = devices is None or device_grammar.text_of(devices) in ("auto", "cpu")
        count = (
            1
            if is_one or (kind == "auto" and as_integer(devices) in (0, -1))
            else as_integer(devices)
        )
        if count is None or not 0 < count <= 2**16:
            why = "" if kind == "cpu" else ", and there is no GPU"
            raise InvalidValueError(
                f"is not a count of CPU devices{why}. Choices: auto, 1 or more."
            )
        return [Device("cpu", index) for index in range(count)]
