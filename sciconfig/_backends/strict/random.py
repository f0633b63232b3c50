"""Reports a key that is used for two draws."""

from __future__ import annotations

import itertools
import os
import sys
import traceback
from types import FrameType

import numpy as np

from sciconfig._backends.strict import findings
from sciconfig._backends.strict.tensor import Tensor

_LOOPS, _BATCHING = "_transforms.loops", "_transforms.batching"
_numbers = itertools.count()
#: For the bits of each key, the number and the place of its last draw.
_draws: dict[bytes, tuple[int, findings.Place]] = {}
#: The frames of the last draw, each with the number of the first draw that was made within it.
_frames: dict[FrameType, int] = {}


def unpackable(keys: Tensor) -> Tensor:
    keys.has_rows = True
    return keys


def _our_module(frame: FrameType) -> str | None:
    package, _, module = str(frame.f_globals.get("__name__")).partition(".")
    return module if package == "sciconfig" else None


def _is_repeated_call(earlier: int) -> bool:
    """Whether a transform has run the program's function again, which is no second use.

    Then the innermost frame that holds both draws is ours. A step of ``scan`` is a second use.
    """
    shared = [_our_module(frame) for frame, first in _frames.items() if first <= earlier]
    if shared[:1] == [_LOOPS]:  # The samples of vmap run in that loop too.
        return next((module for module in shared if module != _LOOPS), None) == _BATCHING
    return bool(shared and shared[0])


def note_draw(key: Tensor) -> None:
    global _frames
    number, at, bits = next(_numbers), findings.place(), np.asarray(key.value).tobytes()
    assert at is not None
    _frames = {x: _frames.get(x, number) for x, _ in traceback.walk_stack(sys._getframe())}
    earlier, _draws[bits] = _draws.get(bits), (number, at)
    if earlier is not None and not _is_repeated_call(earlier[0]):
        before = earlier[1]
        where = f"{os.path.basename(before.path)}:{before.line}"
        text = (
            f"This key was already used for a draw at {where}, so the two are not independent. "
            "Give each draw a key of its own: `key, subkey = random.split(key)`."
        )
        findings.keep(findings.Finding(at.path, at.line, text))
