"""Choose GPUs within the mask that the process inherited, and write the mask that shows them."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import NamedTuple, Optional

from sciconfig._hardware import discovery
from sciconfig._hardware.discovery import Gpu
from sciconfig._settings import device_grammar, environment
from sciconfig._settings.device_grammar import auto_count
from sciconfig.errors import BackendUnavailableError, InvalidValueError, UnsupportedError

CUDA = "CUDA_VISIBLE_DEVICES"
HIP = "HIP_VISIBLE_DEVICES"
ROCR = "ROCR_VISIBLE_DEVICES"
NAMES = (CUDA, HIP, ROCR)
_ORDER = "CUDA_DEVICE_ORDER"
# Windows cannot hold an empty variable.
_NO_GPUS = "-1" if os.name == "nt" else ""

Lookup = Callable[[str], Optional[str]]


class Slot(NamedTuple):
    """A GPU as a mask shows it."""

    #: Its position in the mask.
    id: int
    #: The word that names it in a mask.
    entry: str
    gpu: Gpu


class Selection(NamedTuple):
    """The GPUs that the process is to see. Equal selections compare equal."""

    #: Their ids within the inherited mask.
    ids: tuple[int, ...]
    #: Their total memory in bytes, where it is known.
    totals: tuple[int | None, ...]
    variables: tuple[tuple[str, str], ...]
    #: The words of the mask that shows them.
    entries: tuple[str, ...]
    #: True if the CPU would do, as under "auto".
    is_optional: bool = False
    #: Who made the GPUs: "NVIDIA" or "AMD". "Apple" stands for its one GPU, which has no id.
    vendor: str = ""
    #: For a rank's one GPU, the GPUs of all the ranks on its machine.
    among: Selection | None = None
    #: True if the ranks on this machine outnumber the GPUs.
    is_shared: bool = False

    @property
    def position(self) -> int:
        """The index of the first GPU where all of ``among`` show."""
        return self.among.entries.index(self.entries[0]) if self.among else 0


APPLE_GPU = Selection((), (), (), (), vendor="Apple")


def is_mig(entry: str) -> bool:
    return entry.startswith("MIG-")


def _position(entry: str, gpus: list[Gpu]) -> int | None:
    """CUDA takes an index, or any prefix of a UUID that is unique."""
    if entry.isascii() and entry.isdigit():
        return int(entry) if len(entry) < 9 and int(entry) < len(gpus) else None
    found = [i for i, gpu in enumerate(gpus) if gpu.uuid.lower().startswith(entry.lower())]
    return found[0] if len(found) == 1 and len(entry) > len("GPU-") else None


def _slots_under(mask: str | None, gpus: list[Gpu]) -> list[Slot]:
    """As the driver reads a mask: it stops at a bad entry, and a repeat hides every GPU."""
    if mask is None:
        return [Slot(index, str(index), gpu) for index, gpu in enumerate(gpus)]
    slots: list[Slot] = []
    for entry in map(str.strip, mask.split(",") if gpus else ()):
        position = _position(entry, gpus)
        if position is None and not is_mig(entry):
            break
        gpu = discovery.mig_instance(entry) if position is None else gpus[position]
        if gpu.uuid and any(slot.gpu.uuid == gpu.uuid for slot in slots):
            return []
        slots.append(Slot(len(slots), entry, gpu))
    return slots


class Visible:
    """The GPUs that show through the masks, as inherited or as they are now."""

    def __init__(self, get: Lookup = environment.inherited) -> None:
        self._get = get
        gpus = discovery.nvidia_gpus()
        amd = [] if gpus else discovery.amd_gpus()
        self.is_rocm = bool(amd)
        self.variable = HIP if amd and get(HIP) is not None else CUDA
        if amd:  # HIP's mask counts within ROCr's.
            gpus = [slot.gpu for slot in _slots_under(get(ROCR), amd)]
        self.mask = get(self.variable)
        self.slots = _slots_under(self.mask, gpus)
        #: Whether CUDA may number the GPUs otherwise than NVML does.
        self.is_order_in_doubt = (
            len({gpu.name for gpu in gpus}) > 1
            and not (amd or get(_ORDER) == "PCI_BUS_ID")
            and any(slot.entry.isdigit() for slot in self.slots)
        )

    @classmethod
    def now(cls) -> Visible:
        return cls(os.environ.get)

    @classmethod
    def summary_if_known(cls) -> str:
        try:
            return cls().summary()
        except BackendUnavailableError:
            return ""

    def summary(self) -> str:
        names = (ROCR, self.variable) if self.is_rocm else (CUDA,)
        masks = [f"{name}={self._get(name)!r}" for name in names if self._get(name) is not None]
        under = f" under {' and '.join(masks)}" if masks else ""
        gpus = ", ".join(f"{s.id} ({s.gpu.name}, {s.gpu.uuid})" for s in self.slots)
        return f"The GPUs{under} are: {gpus}." if gpus else f"There is no GPU{under}."

    def with_most_free_memory(self, count: int) -> list[Slot]:
        ranked = sorted(self.slots, key=lambda slot: -(slot.gpu.free_memory or 0))
        return sorted(ranked[:count])

    def choose(self, request: str) -> list[Slot]:
        """The GPUs for a value that ``parse_devices`` gave."""
        if request in ("cpu", "auto"):
            return self.slots if request == "auto" else []
        if not self.slots:
            raise UnsupportedError(
                f"asks for a GPU. {self.summary()} Write 'cpu', or 'auto' to use one if it exists."
            )
        if request in ("all", "gpu"):
            return self.slots if request == "all" else self.slots[:1]
        count = auto_count(request)
        if count is not None:
            if count > len(self.slots):
                raise UnsupportedError(f"asks for more GPUs than exist. {self.summary()}")
            return self.with_most_free_memory(count)
        chosen = [self._slot(word) for word in request.split(",")]
        if len(set(chosen)) < len(chosen):
            raise InvalidValueError(f"names one GPU twice. {self.summary()}")
        return chosen

    def _slot(self, word: str) -> Slot:
        position = _position(word, [slot.gpu for slot in self.slots])
        if position is None and is_mig(word) and self.mask is None:
            instance = discovery.mig_instance(word)  # NVML lists only whole GPUs.
            if instance.total_memory is not None:
                return Slot(0, word, instance)
        if position is None:
            raise UnsupportedError(
                f"names GPU {word}, which does not exist. {self.summary()} Choose among these ids."
            )
        return self.slots[position]

    def divided(self, slots: list[Slot]) -> list[Slot]:
        """With its MIG instances in the place of each GPU that has any."""
        parts = []
        for slot in slots:
            is_whole = not (self.is_rocm or is_mig(slot.entry))
            instances = discovery.mig_instances(slot.gpu.uuid) if is_whole else []
            parts += [Slot(slot.id, gpu.uuid, gpu) for gpu in instances] or [slot]
        return parts

    def selection(self, slots: list[Slot]) -> Selection:
        entries = tuple(slot.entry for slot in slots)
        variables = {CUDA: ",".join(entries) or _NO_GPUS}
        if self.is_rocm:
            variables = dict.fromkeys((CUDA, HIP), ",".join(entries) or "-1")
        elif slots and self._get(CUDA) is None:
            # Our ids follow NVML's order. An inherited mask keeps the order it was written in.
            variables[_ORDER] = "PCI_BUS_ID"
        totals = tuple(slot.gpu.total_memory for slot in slots)
        ids, vendor = tuple(slot.id for slot in slots), "AMD" if self.is_rocm else "NVIDIA"
        return Selection(ids, totals, tuple(variables.items()), entries, vendor=vendor)


def no_gpus() -> Selection:
    """The CPU alone. It needs no list of GPUs, so it works without nvidia-ml-py."""
    hidden = ((CUDA, "-1"), (HIP, "-1")) if discovery.amd_gpus() else ((CUDA, _NO_GPUS),)
    return Selection((), (), hidden, ())


def shown_entries(get: Lookup = os.environ.get) -> tuple[str, ...] | None:
    """The words for the GPUs that show through the masks, or None where that cannot be known."""
    try:
        return tuple(slot.entry for slot in Visible(get).slots)
    except BackendUnavailableError:
        return None


def gpu_shows(get: Lookup = os.environ.get) -> bool:
    entries = shown_entries(get)
    return get(CUDA) not in ("", "-1") if entries is None else bool(entries)


device_grammar.describe_gpus = Visible.summary_if_known
