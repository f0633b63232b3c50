"""A run record as a file. The format is in docs/command.md, and every release must read it."""

from __future__ import annotations

import json
import math
import os
from dataclasses import dataclass, field, fields
from typing import Any

from sciconfig._api.results import Value, Values
from sciconfig._settings import documents
from sciconfig._settings.files import RECORD_KEY, RECORD_VERSION
from sciconfig._util.atomic import write_atomically
from sciconfig._util.messages import show
from sciconfig._util.tolerances import TOLERANCES
from sciconfig.errors import ConfigError, InvalidValueError

_NOT_FINITE = ("nan", "inf", "-inf")


@dataclass
class Record:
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


def _encode(value: Value) -> dict[str, Any]:
    import numpy as np

    flat = value.array.ravel()
    if flat.dtype.kind == "c":
        flat = np.stack([flat.real, flat.imag], axis=1).ravel()
    data = flat.tolist()
    for index in np.flatnonzero(~np.isfinite(flat)):  # JSON has no such numbers.
        data[index] = str(data[index])
    return {
        "dtype": value.array.dtype.name,
        "precision": value.precision,
        "shape": list(value.array.shape),
        "data": data,
    }


def _decode(stored: dict[str, Any]) -> Value:
    import numpy as np

    dtype, precision = np.dtype(stored["dtype"]), stored["precision"]
    if dtype.kind not in "biufc" or precision not in TOLERANCES:
        raise ValueError(f"it has the type {dtype} with the precision {show(precision)}")
    data = [float(x) if x in _NOT_FINITE else x for x in stored["data"]]
    flat = np.array(data, np.zeros((), dtype).real.dtype).view(dtype)
    return Value(flat.reshape(stored["shape"]), precision)


def dumps(record: Record) -> str:
    """Indented, but with one line for each value, however many numbers it holds."""
    head = {RECORD_KEY: RECORD_VERSION, **vars(record), "values": {}}
    names = [
        f"\n    {json.dumps(name)}: [\n      "
        + ",\n      ".join(json.dumps(_encode(value)) for value in series)
        + "\n    ]"
        for name, series in list(record.values.items())
    ]
    text = json.dumps(head, indent=2, allow_nan=False).removesuffix("}\n}")
    return text + ",".join(names) + ("\n  }\n}\n" if names else "}\n}\n")


def may_replace(path: str) -> bool:
    """Whether the path holds nothing but, at most, an earlier record."""
    if not os.path.isfile(path):
        return not os.path.exists(path)
    try:
        with open(path, "rb") as file:
            start = file.read(1 << 20).replace(b"\0", b"")  # It may have been saved as UTF-16.
    except OSError:
        return False
    return not start.strip() or f'"{RECORD_KEY}"'.encode() in start


def write(path: str, record: Record) -> None:
    try:
        write_atomically(path, dumps(record).encode())
    except OSError as error:
        raise ConfigError(
            f"The record cannot be written to {path}: {error.strerror}. "
            "Give --record a file in a folder that is writable."
        ) from None


def read(path: str) -> Record:
    cure = "Name a file that `sciconfig run --record` wrote."
    try:
        with open(path, "rb") as file:
            data = json.loads(documents.decode(file.read()))
    except OSError as error:
        raise InvalidValueError(f"{path} cannot be read: {error.strerror}. {cure}") from None
    except (ValueError, RecursionError) as error:
        raise InvalidValueError(f"{path} is not valid JSON: {error}. {cure}") from None
    if not isinstance(data, dict) or RECORD_KEY not in data:
        raise InvalidValueError(f"{path} is not a run record. {cure}")
    if data[RECORD_KEY] != RECORD_VERSION:
        raise InvalidValueError(
            f"{path} is a run record of format {show(data[RECORD_KEY])}, and this sciconfig "
            f"reads format {RECORD_VERSION}. Upgrade sciconfig."
        )
    record = Record()
    for name in (item.name for item in fields(Record)):
        try:
            setattr(record, name, _checked(name, data[name], getattr(record, name)))
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            reason = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InvalidValueError(f"{path} is damaged at {name!r}: {reason}. {cure}") from None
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
