"""What a GPU memory limit comes to on each GPU."""

from __future__ import annotations

from typing import NamedTuple

from sciconfig._hardware.masks import Selection
from sciconfig._settings.memory_grammar import MIB, sizes_of
from sciconfig.errors import UnsupportedError


class Caps(NamedTuple):
    """A limit worked out for each GPU that the process sees. None leaves a GPU unlimited."""

    #: The fraction, if that is how the limit was given.
    fraction: float | None
    given: tuple[int | None, ...]
    totals: tuple[int | None, ...]
    #: The index of the first of those GPUs, for a rank that sees the other ranks' GPUs too.
    first: int = 0

    def _known_totals(self) -> list[int]:
        known = [total for total in self.totals if total]
        if len(known) < len(self.totals):
            other = "a size" if self.fraction else "a fraction"
            raise UnsupportedError(
                f"cannot be converted: the driver does not give the GPU's memory. Give {other}."
            )
        return known

    def fractions(self) -> list[float | None]:
        if self.fraction is not None:
            return [self.fraction] * len(self.totals)
        pairs = zip(self.given, self._known_totals())
        return [None if size is None else size / total for size, total in pairs]

    def mebibytes(self) -> list[int | None]:
        if self.fraction is not None:
            return [max(1, int(self.fraction * total) // MIB) for total in self._known_totals()]
        return [None if size is None else size // MIB for size in self.given]


def caps(limit: float | str, gpus: Selection, count: int) -> Caps:
    """Ids count within the inherited mask, which shows ``count`` GPUs."""
    if isinstance(limit, float):
        return Caps(limit, (None,) * len(gpus.ids), gpus.totals, gpus.position)
    pairs = sizes_of(limit, gpus.ids)
    if gpus.ids and max(pairs) >= count:
        raise UnsupportedError(f"names GPU {max(pairs)}, and the ids go from 0 to {count - 1}.")
    for index, total in zip(gpus.ids, gpus.totals):
        if total and pairs.get(index, 0) > total:
            raise UnsupportedError(
                f"is more than the {total // MIB} MiB of GPU {index}. Ask for less."
            )
    return Caps(None, tuple(map(pairs.get, gpus.ids)), gpus.totals, gpus.position)
