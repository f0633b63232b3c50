"""Python's and NumPy's global generators, which are seeded on every backend."""

from __future__ import annotations

import random
import zlib
from collections.abc import Callable, Mapping
from typing import Any

from sciconfig._backends.contract.settings import Generators, Undo


def _child_seed(state: Any, offset: int) -> int:
    """These generators keep no seed, so a child's follows from the parent's state."""
    return (zlib.crc32(repr(state).encode()) + offset) % 2**32


class _Python(Generators):
    def seed(self, seed: int | None) -> None:
        random.seed(seed)

    def prepare_fork(self, offset: int) -> Callable[[], None]:
        seed = _child_seed(random.getstate(), offset)
        return lambda: self.seed(seed)

    def snapshot(self) -> Undo:
        state = random.getstate()
        return lambda: random.setstate(state)


class _NumPy(Generators):
    def seed(self, seed: int | None) -> None:
        import numpy as np

        np.random.seed(seed)

    def offer(self, seed: int) -> bool:
        # np.random.seed drops the seed sequence that the generator began with.
        return _bit_generator().seed_seq is not None and super().offer(seed)

    def prepare_fork(self, offset: int) -> Callable[[], None]:
        import numpy as np

        parents = _bit_generator()
        bits = type(parents)(0)
        bits.state = parents.state
        seed = _child_seed(bits.random_raw(2).tolist(), offset)

        def in_child() -> None:
            # A thread that was drawing at the fork would hold the old one's lock for ever.
            np.random.set_bit_generator(bits)  # type: ignore[attr-defined]
            self.seed(seed)

        return in_child

    def get_state(self) -> dict[str, Any]:
        import numpy as np

        return dict(np.random.get_state(legacy=False))

    def set_state(self, state: Mapping[str, Any]) -> None:
        import numpy as np

        kind = getattr(np.random, state["bit_generator"], None)
        is_kind = isinstance(kind, type) and issubclass(kind, np.random.BitGenerator)
        if kind is not None and is_kind and not isinstance(_bit_generator(), kind):
            np.random.set_bit_generator(kind())  # type: ignore[attr-defined]
        np.random.set_state(dict(state))


def _bit_generator() -> Any:
    import numpy as np

    return np.random.get_bit_generator()  # type: ignore[attr-defined]


PYTHON, NUMPY = _Python(), _NumPy()
