"""The grammar of GPU memory limits."""

from __future__ import annotations

import numbers
import re
from collections.abc import Mapping
from typing import Any

from sciconfig._settings.device_grammar import MAX_ID, id_of, items_of, refuse_repeats
from sciconfig._settings.parsers import clean, is_bool
from sciconfig.errors import InvalidValueError

MIB = 2**20
_UNITS = {"b": 1}
for _power, _letter in enumerate("kmgt", 1):
    _UNITS.update(
        {_letter: 1024**_power, f"{_letter}ib": 1024**_power, f"{_letter}b": 1000**_power}
    )
_CHOICES = (
    "Choices: a fraction in (0, 1], a size such as '4GiB' or '512 MB', "
    "or pairs in MiB such as '0:1024, 1:2048'."
)
_AMOUNT = re.compile(r"\+?((?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]+)?)\s*([a-z%]*)")


def _amount(value: Any) -> tuple[float, str]:
    number: Any = value
    if isinstance(value, numbers.Real) and not is_bool(value) and number > 0:
        return float(min(number, 1e30)), ""
    match = _AMOUNT.fullmatch(clean(value).lower()) if isinstance(value, str) else None
    if match is None or float(match[1]) == 0:
        raise InvalidValueError(f"is not a positive amount of memory. {_CHOICES}")
    return float(match[1]), match[2]


def _bytes(number: float, unit: str) -> int:
    if unit not in _UNITS:
        raise InvalidValueError(f"has the unknown unit {unit!r}. {_CHOICES}")
    if not MIB <= number * _UNITS[unit] <= 2**60:
        raise InvalidValueError(f"has a size under 1 MiB, or beyond any GPU. {_CHOICES}")
    return round(number * _UNITS[unit])


def size_text(size: int) -> str:
    return f"{size // MIB}MiB" if size % MIB == 0 else f"{size}B"


def _pairs(value: Any) -> dict[int, int] | None:
    if isinstance(value, Mapping):
        items = list(value.items())
    elif isinstance(value, str) and ":" in value:
        text = clean(value).removeprefix("{").removesuffix("}")
        items = [item.rpartition(":")[::2] for item in items_of(text) or [text]]
    else:
        return None
    ids = [id_of(key) for key, _ in items]
    valid = [index for index in ids if index is not None and 0 <= index <= MAX_ID]
    if not ids or valid != ids:
        raise InvalidValueError(f"needs a GPU id before each size. {_CHOICES}")
    refuse_repeats(valid)
    amounts = [_amount(size) for _, size in items]
    return {i: _bytes(number, unit or "mib") for i, (number, unit) in zip(valid, amounts)}


def pairs_text(pairs: Mapping[int, int]) -> str:
    return ",".join(f"{index}:{size_text(size)}" for index, size in sorted(pairs.items()))


def parse_memory(value: Any) -> float | str:
    """Gives a fraction, a size such as ``4096MiB``, or pairs such as ``0:1024MiB,1:2048MiB``."""
    pairs = _pairs(value)
    if pairs is not None:
        return pairs_text(pairs)
    number, unit = _amount(value)
    if unit not in ("", "%"):
        return size_text(_bytes(number, unit))
    fraction = number / 100 if unit else number
    if not 0 < fraction <= 1:
        raise InvalidValueError(f"is more than the whole GPU. A size needs a unit. {_CHOICES}")
    return fraction


def sizes_of(limit: str, ids: tuple[int, ...]) -> dict[int, int]:
    """The bytes for each GPU, from a size or pairs that ``parse_memory`` gave."""
    return _pairs(limit) or dict.fromkeys(ids, _bytes(*_amount(limit)))
