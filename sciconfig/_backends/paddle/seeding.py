"""Paddle's generators and its deterministic mode."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from typing import Any

from sciconfig._backends.contract.settings import Control, Generators, Targets, Undo
from sciconfig._backends.paddle import _compat
from sciconfig.errors import UnsupportedError

_FLAGS = {"FLAGS_cudnn_deterministic": bool, "FLAGS_embedding_deterministic": int}


def _generators() -> list[Any]:
    core = _compat.core()
    gpus = core.get_cuda_device_count() if core.is_compiled_with_cuda() else 0
    return [core.default_cpu_generator(), *map(core.default_cuda_generator, range(gpus))]


class PaddleGenerators(Generators):
    def seed(self, seed: int | None) -> None:
        import paddle

        paddle.seed(secrets.randbits(31) if seed is None else seed)

    def offer(self, seed: int) -> bool:
        # It starts from a random seed of over 50 bits, and nobody types one as long.
        return self.read() >= 2**32 and super().offer(seed)

    def read(self) -> int:
        return int(_generators()[0].initial_seed())

    def get_state(self) -> dict[str, Any]:
        return {"generators": [g.get_state().__getstate__() for g in _generators()]}

    def set_state(self, state: Mapping[str, Any]) -> None:
        generators = _generators()
        if len(state["generators"]) != len(generators):
            raise UnsupportedError(
                f"holds the generators of {len(state['generators']) - 1} GPUs, and Paddle sees "
                f"{len(generators) - 1}. Resume with as many GPUs."
            )
        for generator, saved in zip(generators, state["generators"]):
            kind: Any = type(generator.get_state())
            restored = kind.__new__(kind)
            restored.__setstate__(tuple(saved))
            generator.set_state(restored)


class Deterministic(Control):
    """The flags exist only in GPU builds. On a CPU, Paddle has no other mode."""

    def _flags(self) -> dict[str, Any]:
        import paddle

        return dict(paddle.get_flags(list(_FLAGS))) if paddle.is_compiled_with_cuda() else {}

    def apply(self, value: str, targets: Targets) -> None:
        import paddle

        paddle.set_flags({name: _FLAGS[name](value != "off") for name in self._flags()})

    def read(self) -> bool:
        return all(self._flags().values())

    def snapshot(self) -> Undo:
        import paddle

        flags = self._flags()
        return lambda: paddle.set_flags(flags)
