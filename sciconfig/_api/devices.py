"""Devices as values: list them, and read Lightning's way of asking for them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, SupportsIndex, Union

from sciconfig._backends.shared.controls import Mask
from sciconfig._hardware.masks import APPLE_GPU, Visible
from sciconfig._runtime.state import runtime
from sciconfig._settings import device_grammar
from sciconfig._settings.parsers import as_integer, choice
from sciconfig._util.messages import blame, show
from sciconfig.errors import BackendUnavailableError, InvalidValueError, UnsupportedError

_CHOICES = "Choices: cpu, cuda, auto, auto:N, a count, -1 for all, or a list of ids."
_accelerator = choice("an accelerator that sciconfig has", "auto", "cpu", "gpu", "cuda")


class _Unstated(int):
    """The index of a device that was given none."""


_UNSTATED = _Unstated(0)


@dataclass(frozen=True)
class Device:
    """The CPU, Apple's GPU, or a GPU by its index among those that the process sees.

    ``Device("cuda", 1)`` and ``Device("cuda:1")`` are the same. In one of several ranks,
    ``Device("cuda").native()``, with no index, is that rank's own GPU.

    Args:
        type: "cpu", "mps" or "cuda", which may end in an index.
        index: The position among the GPUs that the process sees.
        name: The GPU's model. ``list_devices`` fills in this and the rest.
        uuid: The driver's name for the GPU.
        free_memory: In bytes.
        total_memory: In bytes.
    """

    type: str = "cpu"
    index: int = _UNSTATED
    name: str | None = field(default=None, compare=False)
    uuid: str | None = field(default=None, compare=False)
    free_memory: int | None = field(default=None, compare=False)
    total_memory: int | None = field(default=None, compare=False)
    _has_index = True

    def __post_init__(self) -> None:
        kind, _, number = str(self.type).lower().partition(":")
        index = as_integer(number or self.index)
        if kind not in ("cpu", "cuda", "gpu", "mps") or index is None or index < 0:
            raise InvalidValueError(
                f"Device({show(self.type)}, {show(self.index)}) is not a device. "
                "Choices: 'cpu', 'mps', or 'cuda' with an index from 0."
            )
        object.__setattr__(self, "_has_index", bool(number) or self.index is not _UNSTATED)
        object.__setattr__(self, "type", "cuda" if kind == "gpu" else kind)
        object.__setattr__(self, "index", int(index))

    def __str__(self) -> str:
        return f"cuda:{self.index}" if self.type == "cuda" else self.type

    def native(self) -> Any:
        """Load the backend, and convert. On JAX, that starts the runtime.

        Returns:
            The framework's own object for this device, such as a ``torch.device``.
        """
        spec, index = runtime.load(), self.index
        mask, gpus = (
            spec.controls.settings.get("devices"),
            runtime.preview().targets.get("devices"),
        )
        if isinstance(mask, Mask) and self.type == "mps":
            with blame("devices", "mps", "Device.native()"):
                mask.check(APPLE_GPU, {})
        elif isinstance(mask, Mask) and gpus and self.type == "cuda" and not self._has_index:
            index = mask.own_index(gpus)
        try:
            return spec.controls.device(self.type, index)
        except (RuntimeError, IndexError, ValueError) as error:
            raise UnsupportedError(
                f"{self} is not a device that {spec.name} can use: {error}. "
                "Take one from list_devices(), with a GPU build of the framework."
            ) from error


DeviceSpec = Union[str, SupportsIndex, Device, Iterable[Union[str, SupportsIndex, Device]], None]


def list_devices() -> list[Device]:
    """List the NVIDIA or AMD GPUs that the process sees now. This starts no CUDA context.

    Returns:
        Each GPU with its name, UUID and memory, in the order of the mask.

    Raises:
        BackendUnavailableError: The machine has NVIDIA's driver, and nvidia-ml-py is missing.

    Example:
        >>> memory = {device.name: device.memory for device in sc.list_devices()}
    """
    try:
        return [Device("cuda", slot.id, *slot.gpu) for slot in Visible.now().slots]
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


def coerce_devices(spec: DeviceSpec, available: int | None = None) -> list[Device]:
    """Read Lightning's ``devices``, where a bare number is a count. This changes nothing.

    Args:
        spec: A count, -1 for all, a list of ids, "cpu", "cuda", "auto" or "auto:N".
        available: The number of GPUs, found when it is not given.

    Returns:
        The devices that ``spec`` stands for: at least one.

    Raises:
        InvalidValueError: If ``spec`` makes no sense.
        UnsupportedError: If the machine has too few GPUs.

    Example:
        >>> [str(device) for device in sc.coerce_devices([1, 3], available=4)]
        ['cuda:1', 'cuda:3']
    """
    with blame("devices", spec, "coerce_devices()"):
        return _coerce(spec, available)


def coerce_accelerator_devices(
    accelerator: str, devices: DeviceSpec, available: int | None = None
) -> list[Device]:
    """Read Lightning's pair of ``accelerator`` and ``devices``. This changes nothing.

    Args:
        accelerator: "auto", "cpu", "gpu" or "cuda".
        devices: As for ``coerce_devices``. On the CPU, a count.
        available: The number of GPUs, found when it is not given.

    Returns:
        The devices that the pair stands for: at least one.

    Raises:
        InvalidValueError: If either makes no sense.
        UnsupportedError: If the machine has too few GPUs.

    Example:
        >>> [str(device) for device in sc.coerce_accelerator_devices("gpu", 2, available=4)]
        ['cuda:0', 'cuda:1']
    """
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
