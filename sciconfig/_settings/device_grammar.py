"""The two ways to name devices: ours, where a number is an id, and Lightning's, where it counts."""

from __future__ import annotations

import re
from collections.abc import Callable, MutableSequence
from typing import Any

from sciconfig._settings.parsers import as_integer, clean
from sciconfig._util.messages import suggest
from sciconfig.errors import InvalidValueError

MAX_ID = 1023
_WORDS = {"none": "cpu", "cuda": "gpu", **{w: w for w in ("cpu", "gpu", "all", "auto", "mps")}}
_CHOICES = (
    "Choices: cpu, none, gpu, all, auto, auto:N, mps, or GPU ids such as 1, '0,2', '0-3', "
    "'cuda:1' and UUIDs."
)
_UUID = re.compile(r"(gpu|mig)-([0-9a-z/-]+)")
#: A hook: a sentence that lists the GPUs, for an error. ``_hardware.masks`` fills it in.
describe_gpus: Callable[[], str] = str


def text_of(value: Any) -> str | None:
    """The value as lower-case text, if it is text or a device object that prints as one."""
    if not isinstance(value, str) and type(value).__name__.lower() != "device":
        return None
    return clean(str(value)).lower()


def items_of(value: Any) -> list[Any] | None:
    """The items of a list, or of text that spells one. None for a single value."""
    if isinstance(value, (MutableSequence, tuple, range)) and not isinstance(value, bytearray):
        return list(value[: MAX_ID + 2])
    if getattr(value, "ndim", None) == 1:
        return list(value)
    text = text_of(value)
    if text is None:
        return None
    is_bracketed = text[:1] + text[-1:] in ("[]", "()")
    if is_bracketed:
        text = text[1:-1].strip()
    elif "," not in text:
        return None
    return text.removesuffix(",").split(",") if text else []


def auto_count(text: str | None) -> int | None:
    """The N of ``auto:N``."""
    match = re.fullmatch(r"auto\s*:\s*([0-9]{1,4})", text or "")
    if match and int(match[1]) == 0:
        raise InvalidValueError("asks for no GPUs. Write 'cpu', or 'auto:N' with N of 1 or more.")
    return int(match[1]) if match else None


def id_of(item: Any) -> int | None:
    """The number in ``1``, ``"1"`` or ``"cuda:1"``."""
    text = text_of(item)
    return as_integer(item if text is None else re.sub(r"^(cuda|gpu)\s*:", "", text))


def refuse_repeats(ids: list[Any]) -> None:
    seen = set()
    for item in ids:
        if item in seen:
            raise InvalidValueError(f"repeats the id {item}. Name each GPU once.")
        seen.add(item)


def _ids(item: Any) -> list[str]:
    text, number = text_of(item) or "", id_of(item)
    if number == -1:
        raise InvalidValueError(
            "is ambiguous: -1 means no GPU to CUDA and every GPU to Lightning. "
            "Write 'cpu' for none, or 'all' for every GPU."
        )
    if number is not None and 0 <= number <= MAX_ID:
        return [str(number)]
    span = re.fullmatch(r"([0-9]{1,4})\s*-\s*([0-9]{1,4})", text)
    if span and int(span[1]) <= int(span[2]) <= MAX_ID:
        return [str(index) for index in range(int(span[1]), int(span[2]) + 1)]
    uuid = _UUID.fullmatch(text)
    if uuid:
        return [f"{uuid[1].upper()}-{uuid[2].replace('gpu-', 'GPU-')}"]
    raise InvalidValueError(f"does not name devices. {suggest(text, _WORDS)}{_CHOICES}")


def parse_devices(value: Any) -> str | None:
    """Gives ``cpu``, ``gpu``, ``all``, ``auto``, ``auto:N``, ``mps``, or ids joined by commas."""
    if value is None:
        return None
    items = items_of(value)
    if items is None:
        items = [value]
    if len(items) == 1:
        text = text_of(items[0])
        if text in _WORDS:
            return _WORDS[text]
        if auto_count(text) is not None:
            return f"auto:{auto_count(text)}"
    ids = [found for item in items[: MAX_ID + 2] for found in _ids(item)]
    try:
        refuse_repeats(ids)
    except InvalidValueError as error:
        raise InvalidValueError(f"{error} {describe_gpus()}".rstrip()) from None
    return ",".join(ids) or "cpu"
