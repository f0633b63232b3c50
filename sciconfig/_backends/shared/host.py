"""Python's and NumPy's global generators, which are seeded on every backend."""

from __future__ import annotations

import random
from collections.abc import Mapping
from typing import Any

from sciconfig._backends.contract.settings import Generators, Undo
from sciconfig._util import beginning

#: The Mersenne Twister renews its words after this many bits.
_BITS_IN_A_ROUND = 624 * 32
_ROUNDS = 500


def _is_seeded_by_the_program() -> bool:
    """Python keeps no seed. But draws alone lead from the first words through known ones."""
    if beginning.random_words is None:
        return False
    words, walker = random.getstate()[1][:-1], random.Random(0)
    walker.setstate((3, (*beginning.random_words, 624), None))
    for _ in range(_ROUNDS):
        if walker.getstate()[1][:-1] == words:
            return False
        walker.getrandbits(_BITS_IN_A_ROUND)
    return True


class _Python(Generators):
    def seed(self, seed: int | None) -> None:
        random.seed(seed)

    def offer(self, seed: int) -> bool:
        return not _is_seeded_by_the_program() and super().offer(seed)

    def snapshot(self) -> Undo:
        state = random.getstate()
        return lambda: random.setstate(state)


class _NumPy(Generators):
    def seed(self, seed: int | None) -> None:
        import numpy as np

        np.random.seed(seed)

    def offer(self, seed: int) -> bool:
        # np.random.seed drops the seed sequence that the generator began with.
        return seed_sequence(_bit_generator()) is not None and super().offer(seed)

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


def seed_sequence(bits: Any) -> Any:
    """A bit generator's seed sequence, which is public only from NumPy 1.25 on."""
    return bits.seed_seq if hasattr(bits, "seed_seq") else bits._seed_seq


PYTHON, NUMPY = _Python(), _NumPy()
