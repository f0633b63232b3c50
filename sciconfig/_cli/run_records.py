"""A run record as a file. The format is in docs/command.md, and every release must read it."""

from __future__ import annotations

import base64
import json
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from sciconfig._api.results import RecordedValue, Values
from sciconfig._settings import documents
from sciconfig._settings.record_files import RECORD_KEY, RECORD_VERSIONS, record_head
from sciconfig._util.atomic import replacing
from sciconfig._util.messages import show
from sciconfig._util.tolerances import TOLERANCES
from sciconfig.errors import InvalidValueError

_NOT_FINITE = ("nan", "inf", "-inf")
#: A record of no more numbers than this has them all as text, which is format 1.
_FEW_NUMBERS = 2**14
#: In a larger record, so has an array of no more than this.
_SHORT = 4
#: Bytes that are encoded at a time. A multiple of 3, so that base64 pads only the last.
_CHUNK = 3 * 2**18


@dataclass
class RunRecord:
    #: The settings that were set when the run ended. ``SCICONFIG_FILE`` reads these.
    configuration: dict[str, Any] = field(default_factory=dict)
    #: Whether the seed in ``configuration`` was drawn.
    seed_drawn: bool = False
    #: The settings that the script was given, without those that it made itself. For a replay.
    given: dict[str, Any] = field(default_factory=dict)
    #: The seed that was drawn for the run, even if the script went on to choose its own.
    drawn_seed: int | None = None
    script: str = ""
    script_sha256: str = ""
    arguments: list[str] = field(default_factory=list)
    deepxde: bool = False
    started: str = ""
    seconds: float = 0.0
    #: None if the run has not ended, or was killed outright.
    exit_status: int | None = None
    backend: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    hardware: dict[str, Any] = field(default_factory=dict)
    parallel: dict[str, Any] = field(default_factory=dict)
    values: Values = field(default_factory=dict)


def _as_text(array: Any) -> list[Any]:
    import numpy as np

    flat = array.ravel()
    if flat.dtype.kind == "c":
        flat = np.stack([flat.real, flat.imag], axis=1).ravel()
    data: list[Any] = flat.tolist()
    for index in np.flatnonzero(~np.isfinite(flat)):  # JSON has no such numbers.
        data[index] = str(data[index])
    return data


def _encode(value: RecordedValue, may_pack: bool) -> Iterator[bytes]:
    array = value.array
    item = {"dtype": array.dtype.name, "precision": value.precision, "shape": list(array.shape)}
    if not may_pack or array.size <= _SHORT:
        yield json.dumps({**item, "data": _as_text(array)}).encode()
        return
    yield json.dumps({**item, "base64": ""}).encode().removesuffix(b'"}')
    raw = array.astype(array.dtype.newbyteorder("<"), copy=False).ravel().view("u1")
    for start in range(0, raw.size, _CHUNK):
        yield base64.b64encode(raw[start : start + _CHUNK])
    yield b'"}'


def _decode(stored: dict[str, Any]) -> RecordedValue:
    import numpy as np

    dtype, precision = np.dtype(stored["dtype"]), stored["precision"]
    if dtype.kind not in "biufc" or precision not in TOLERANCES:
        raise ValueError(f"it has the type {dtype} with the precision {show(precision)}")
    if "base64" in stored:
        raw = base64.b64decode(stored.pop("base64"), validate=True)
        flat = np.frombuffer(raw, dtype.newbyteorder("<"))
    else:
        data = [float(x) if x in _NOT_FINITE else x for x in stored["data"]]
        flat = np.array(data, np.zeros((), dtype).real.dtype).view(dtype)
    return RecordedValue(flat.reshape(stored["shape"]), precision)


def _pieces(record: RunRecord) -> Iterator[bytes]:
    """Indented, but with one line for each value, however many numbers it holds."""
    # The script may be recording more in another thread.
    values = {name: list(series) for name, series in record.values.copy().items()}
    may_pack = sum(x.array.size for series in values.values() for x in series) > _FEW_NUMBERS
    head = {RECORD_KEY: 2 if may_pack else 1, **vars(record), "values": {}}
    yield json.dumps(head, indent=2, allow_nan=False).removesuffix("}\n}").encode()
    for i, (name, series) in enumerate(values.items()):
        yield f"{',' if i else ''}\n    {json.dumps(name)}: [".encode()
        for j, value in enumerate(series):
            yield b",\n      " if j else b"\n      "
            yield from _encode(value, may_pack)
        yield b"\n    ]"
    yield b"\n  }\n}\n" if values else b"}\n}\n"


def dumps(record: RunRecord) -> str:
    return b"".join(_pieces(record)).decode()


def write(path: str, record: RunRecord) -> None:
    """Raises ``OSError``."""
    with replacing(path) as file:
        file.writelines(_pieces(record))


class Summary(NamedTuple):
    has_values: bool
    ended_well: bool


def summary(path: str) -> Summary | None:
    """None unless the whole file is one record, of any format."""
    try:
        head = record_head(path) if os.path.getsize(path) > 2**20 else None
        is_large = head is not None and _ends_once(path)
        data = json.loads(head) if head and is_large else _parse(path)
    except (OSError, ValueError, RecursionError):
        return None
    if not isinstance(data, dict) or type(data.get(RECORD_KEY)) is not int:
        return None
    return Summary(is_large or bool(data.get("values")), data.get("exit_status") == 0)


def _ends_once(path: str) -> bool:
    """Whether a record in our layout closes on its file's last line. It is too large to parse."""
    with open(path, "rb") as file:
        for piece in iter(lambda: file.readline(_CHUNK), b""):
            if piece.startswith(b"}"):
                return not (piece[1:] + file.read(_CHUNK)).strip()
    return False


def may_replace(path: str) -> bool:
    """Whether the path holds nothing but, at most, an earlier record."""
    if not os.path.isfile(path):
        return not os.path.exists(path)
    with suppress(OSError), open(path, "rb") as file:
        if not file.read(2**10).strip() and not file.read(1):
            return True
    return summary(path) is not None


def _parse(path: str) -> Any:
    with open(path, "rb") as file:
        return json.loads(documents.decode(file.read()))


def read(path: str) -> RunRecord:
    hint = "Name a file that `sciconfig run --record` wrote."
    try:
        data = _parse(path)
    except OSError as error:
        raise InvalidValueError(f"{path} cannot be read: {error.strerror}. {hint}") from None
    except (ValueError, RecursionError) as error:
        raise InvalidValueError(f"{path} is not valid JSON: {error}. {hint}") from None
    if not isinstance(data, dict) or RECORD_KEY not in data:
        raise InvalidValueError(f"{path} is not a run record. {hint}")
    if data[RECORD_KEY] not in RECORD_VERSIONS:
        raise InvalidValueError(
            f"{path} is a run record of format {show(data[RECORD_KEY])}, and this sciconfig "
            f"reads up to format {RECORD_VERSIONS[-1]}. Upgrade sciconfig."
        )
    record = RunRecord()
    for name in (item.name for item in fields(RunRecord)):
        try:
            setattr(record, name, _checked(name, data[name], getattr(record, name)))
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            reason = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InvalidValueError(f"{path} is damaged at {name!r}: {reason}. {hint}") from None
    return record


def _checked(name: str, value: Any, blank: Any) -> Any:
    """The stored value, if it has the type of the field's default."""
    if blank is None:
        fits = value is None or type(value) is int
    elif isinstance(blank, float):
        fits = type(value) in (int, float) and math.isfinite(value)
    else:
        fits = type(value) is type(blank)
    if fits and name == "arguments":
        fits = all(isinstance(word, str) for word in value)
    if fits and name == "values":
        fits = all(isinstance(series, list) and series for series in value.values())
    if not fits:
        raise ValueError(f"{show(value)} does not belong there")
    if name == "values":
        return {key: [_decode(item) for item in series] for key, series in value.items()}
    return value
