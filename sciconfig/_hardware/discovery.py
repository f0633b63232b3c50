"""The GPUs in this machine, whatever the masks say. Asking starts no CUDA context."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from sciconfig.errors import BackendUnavailableError

SYSFS = Path("/sys/class")
_NVML = "nvml.dll" if os.name == "nt" else "libnvidia-ml.so.1"
_ROCM_DRIVER = "/dev/kfd"


class Gpu(NamedTuple):
    name: str
    uuid: str
    #: In bytes, or None where the driver will not say.
    free_memory: int | None = None
    total_memory: int | None = None


def has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL(_NVML)
    except OSError:
        return False
    return True


def _loaded_cuda_driver() -> ctypes.CDLL | None:
    if sys.platform == "win32":
        find = ctypes.WinDLL("kernel32").GetModuleHandleW
        return ctypes.WinDLL("nvcuda.dll") if find("nvcuda.dll") else None
    with suppress(OSError):
        return ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    return None


def cuda_started() -> bool:
    """Whether anything in this process has initialised CUDA, which reads the mask once."""
    driver = _loaded_cuda_driver()
    # Before cuInit this fails with "not initialised", and initialises nothing.
    return driver is not None and driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0


def rocm_started() -> bool:
    """The same for ROCm, whose runtime holds its driver open from the moment it reads the mask."""
    if not os.path.exists(_ROCM_DRIVER):
        return False
    return any(os.path.realpath(file) == _ROCM_DRIVER for file in Path("/proc/self/fd").glob("*"))


@contextmanager
def _nvml() -> Iterator[Any]:
    """The initialised library, or None on a machine with no working driver."""
    if not has_nvidia_driver():
        yield None
        return
    try:
        import pynvml
    except ImportError:
        raise BackendUnavailableError(
            "needs the list of NVIDIA GPUs, and nvidia-ml-py is not installed. "
            "Run `pip install nvidia-ml-py`."
        ) from None
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        yield None
        return
    try:
        yield pynvml
    finally:
        pynvml.nvmlShutdown()


def _gpu(nvml: Any, find: Any, key: int | str) -> Gpu:
    """A GPU that has fallen off the bus, or hides its memory, keeps its place in the list."""
    gpu = Gpu("unknown", key if isinstance(key, str) else "")
    with suppress(nvml.NVMLError):
        handle = find(key)
        name, uuid = nvml.nvmlDeviceGetName(handle), nvml.nvmlDeviceGetUUID(handle)
        gpu = Gpu(os.fsdecode(name), os.fsdecode(uuid))
        memory = nvml.nvmlDeviceGetMemoryInfo(handle)
        gpu = gpu._replace(free_memory=int(memory.free), total_memory=int(memory.total))
    return gpu


def nvidia_gpus() -> list[Gpu]:
    """In the order of the PCI bus."""
    with _nvml() as nvml:
        count = nvml.nvmlDeviceGetCount() if nvml else 0
        return [_gpu(nvml, nvml.nvmlDeviceGetHandleByIndex, index) for index in range(count)]


def mig_instance(uuid: str) -> Gpu:
    with _nvml() as nvml:
        return _gpu(nvml, nvml.nvmlDeviceGetHandleByUUID, uuid)


def mig_instances(uuid: str) -> list[Gpu]:
    """The instances into which a GPU is divided. Without MIG there are none."""
    instances = []
    with _nvml() as nvml, suppress(nvml.NVMLError):
        whole = nvml.nvmlDeviceGetHandleByUUID(uuid)
        find = functools.partial(nvml.nvmlDeviceGetMigDeviceHandleByIndex, whole)
        instances = [_gpu(nvml, find, i) for i in range(nvml.nvmlDeviceGetMaxMigDeviceCount(whole))]
    return [instance for instance in instances if instance.uuid]


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def amd_gpus() -> list[Gpu]:
    """From the topology that ROCm's kernel driver publishes, in ROCm's order."""
    gpus = []
    nodes = (SYSFS / "kfd/kfd/topology/nodes").glob("[0-9]*")
    for node in sorted(nodes, key=lambda path: int(path.name)):
        words = _text(node / "properties").split()
        facts = dict(zip(words[::2], words[1::2]))
        if facts.get("simd_count", "0") == "0":  # A CPU, or a GPU outside our container.
            continue
        device = SYSFS / f"drm/renderD{facts.get('drm_render_minor')}/device"
        total, used = (_text(device / f"mem_info_vram_{part}") for part in ("total", "used"))
        name = _text(device / "product_name") or "AMD GPU"
        gpu = Gpu(name, f"GPU-{int(facts.get('unique_id', 0)):016x}")
        if total and used:
            gpu = gpu._replace(free_memory=int(total) - int(used), total_memory=int(total))
        gpus.append(gpu)
    return gpus
