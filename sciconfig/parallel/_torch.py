"""The engine on torch.distributed: gloo, and NCCL for floats where each rank has its own GPU."""

from __future__ import annotations

import atexit
import functools
import json
import os
import socket
from collections.abc import Sequence
from typing import Any

import numpy as np

from sciconfig._backends.torch import default_device
from sciconfig._hardware import masks
from sciconfig._hardware.launcher import Launch
from sciconfig.errors import InvalidValueError, UnsupportedError
from sciconfig.parallel._engine import Array, Engine
from sciconfig.parallel._libraries import import_library


def has_address() -> bool:
    return all(os.environ.get(name) for name in ("MASTER_ADDR", "MASTER_PORT"))


@functools.cache
def _store(launch: Launch) -> Any:
    """The launcher's key-value store. It needs no group, which the program may yet make."""
    dist = import_library("torch", "torch.distributed", launch)
    if not has_address():
        raise UnsupportedError(
            f"The torch engine cannot find the other ranks of {launch.size}: MASTER_ADDR and "
            "MASTER_PORT are not both set. Start them with torchrun, set both, or call "
            "torch.distributed.init_process_group() first."
        )
    store = next(dist.rendezvous("env://", launch.rank, launch.size))[0]
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    return dist.PrefixStore(f"sciconfig/{attempt}", store)


def first_value_offered(launch: Launch, value: Any) -> Any:
    """The value of the rank that came here first. Nobody waits for the others."""
    return json.loads(_store(launch).compare_set("earliest", "", json.dumps(value)))


def _own_gpu() -> str | None:
    """The GPU on which PyTorch makes this rank's tensors, by a name that no other GPU has."""
    kind, _, index = str(default_device.device).partition(":")
    entries = masks.shown_entries() if kind == "cuda" else None
    if not entries or masks.is_mig(entries[int(index)]):  # NCCL takes all instances for one GPU.
        return None
    return f"{socket.gethostname()}/{entries[int(index)]}"


class Torch(Engine):
    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        dist = self._dist = import_library("torch", "torch.distributed", launch)
        self._torch = import_library("torch", "torch", launch)
        self._group = None
        if dist.is_initialized():
            self._join()
        else:
            store = _store(launch)
            dist.init_process_group("gloo", store=store, rank=launch.rank, world_size=launch.size)
            atexit.register(self._close, os.getpid())
        gpus = self.exchange(_own_gpu() if dist.is_nccl_available() else None)
        if None not in gpus and len(set(gpus)) == len(gpus):  # NCCL refuses a shared GPU.
            self._nccl, self.has_device = dist.new_group(backend="nccl"), True

    def _join(self) -> None:
        dist, launch = self._dist, self.launch
        if (dist.get_rank(), dist.get_world_size()) != (launch.rank, launch.size):
            raise InvalidValueError(
                f"The program's torch.distributed group makes this rank {dist.get_rank()} of "
                f"{dist.get_world_size()}, and the launcher ({launch.launcher}) rank "
                f"{launch.rank} of {launch.size}. Give init_process_group() the launcher's numbers."
            )
        # With no backend named, a group on a machine with GPUs has NCCL alone.
        if "cpu:" not in dist.get_backend_config():
            self._group = dist.new_group(backend="gloo")
            atexit.register(setattr, self, "_group", None)  # Its threads must end before Python.

    def _close(self, pid: int) -> None:
        # A group that lives until the interpreter is gone may crash its rank.
        if pid == os.getpid() and self._dist.is_initialized():
            self._dist.destroy_process_group()

    def _run(self, collective: Any, *args: Any, group: Any = None) -> None:
        # Kept, or gloo's thread would free its tensors. That takes the GIL, and aborts the process
        # if the interpreter is ending by then.
        self._work = collective(*args, group=group or self._group, async_op=True)
        self._work.wait()

    def total(self, numbers: Array) -> Array:
        self._run(self._dist.all_reduce, self._torch.from_numpy(numbers))
        return numbers

    def total_on_device(self, parts: Sequence[Any], dtype: str, factor: float) -> Any:
        torch = self._torch
        wanted = {"dtype": getattr(torch, dtype), "device": default_device.device}
        with torch.no_grad():
            tensors = [
                x if torch.is_tensor(x) else torch.from_numpy(x.astype(dtype)) for x in parts
            ]
            buffer = torch.cat([x.to(**wanted).reshape(-1) for x in tensors])
            numbers = torch.view_as_real(buffer) if buffer.is_complex() else buffer
            if factor == 0:
                numbers.zero_()
            elif factor != 1:
                numbers.mul_(factor)
            if numbers.numel():
                self._run(self._dist.all_reduce, numbers, group=self._nccl)
        return buffer

    def broadcast(self, data: Array, root: int) -> Array:
        self._run(self._dist.broadcast, self._torch.from_numpy(data), root)
        return data

    def gather(self, data: Array, counts: Sequence[int]) -> Array:
        # all_gather takes parts of one size only.
        own = self._torch.from_numpy(np.pad(data, (0, max(counts) - len(data))))
        parts = [self._torch.empty_like(own) for _ in counts]
        self._run(self._dist.all_gather, parts, own)
        return np.concatenate([part[:n].numpy() for part, n in zip(parts, counts)])
