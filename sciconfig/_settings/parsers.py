"""Turn a value, as a program passes it or a person types it, into its one plain form.

A parser raises ``InvalidValueError`` with the rest of a sentence that begins with the setting
and its value.
"""

from __future__ import annotations

import operator
import os
import re
from collections.abc import Callable
from typing import Any

from sciconfig._util.messages import suggest
from sciconfig.errors import InvalidValueError

Parser = Callable[[Any], Any]

FLOATS = ("float16", "bfloat16", "float32", "float64", "mixed")
BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}
UNSET = ("none", "null")
_FLOAT_ALIASES = {
    "half": "float16",
    "fp16": "float16",
    "bf16": "bfloat16",
    "single": "float32",
    "fp32": "float32",
    "double": "float64",
    "fp64": "float64",
    "mixed_float16": "mixed",
}
# White space, and the straight, curly and invisible marks that come with pasted text.
_LITTER = " \t\r\n\f\v\xa0\u202f\u200b\ufeff'\"`\u2018\u2019\u201c\u201d"


def clean(text: str) -> str:
    """The text without stray spaces or quotes around it."""
    return text.strip(_LITTER)


def fold(text: str) -> str:
    """A name in the form that tables use: clean, lower case, with underscores."""
    return clean(text).lower().replace("-", "_")


def is_bool(value: object) -> bool:
    """True for Python's booleans and for NumPy's."""
    return type(value).__name__ in ("bool", "bool_")


def as_integer(value: Any) -> int | None:
    """The integer that the value is or spells, or None. Booleans and floats are not integers."""
    if isinstance(value, str):
        text = clean(value)
        return int(text) if re.fullmatch(r"[+-]?[0-9]{1,30}", text) else None
    if is_bool(value):
        return None
    try:
        number = operator.index(value)
    except TypeError:
        return None
    return number if abs(number) < 10**30 else None


def as_boolean(value: Any) -> bool | None:
    """The boolean that the value is or spells, or None."""
    if is_bool(value):
        return bool(value)
    if isinstance(value, str):
        return BOOLEANS.get(fold(value))
    number = as_integer(value)
    return bool(number) if number in (0, 1) else None


def boolean(value: Any) -> bool:
    result = as_boolean(value)
    if result is None:
        raise InvalidValueError(
            "is not a boolean. Choices: true, false (or yes, no, on, off, 1, 0)."
        )
    return result


def optional(parser: Parser) -> Parser:
    """Also accept None, or the word, which unsets the setting."""

    def parse(value: Any) -> Any:
        unset = value is None or (isinstance(value, str) and fold(value) in UNSET)
        return None if unset else parser(value)

    return parse


def choice(what: str, *choices: str, **aliases: str) -> Parser:
    def parse(value: Any) -> str:
        word = fold(value) if isinstance(value, str) else ""
        if word in choices or word in aliases:
            return aliases.get(word, word)
        raise InvalidValueError(
            f"is not {what}. {suggest(word, choices)}Choices: {', '.join(choices)}."
        )

    return parse


def integer(what: str, low: int, high: int, choices: str) -> Parser:
    def parse(value: Any) -> int:
        number = as_integer(value)
        if number is None or not low <= number <= high:
            raise InvalidValueError(f"is not {what}. Choices: {choices}.")
        return number

    return parse


def float_type(value: Any) -> str:
    """Accept names, scalar types such as ``np.float64``, and each framework's dtype objects."""
    if value is float:
        return "float64"
    if isinstance(value, type):
        value = value.__name__
    elif not isinstance(value, str) and re.search(
        "dtype|datatype|vartype", type(value).__name__, re.I
    ):
        value = getattr(value, "name", None) or str(value)
    if isinstance(value, str):
        value = re.sub(r"^(np|numpy|jnp|jax\.numpy|torch|tf|tensorflow|paddle)\.", "", fold(value))
    return str(choice("a float type", *FLOATS, **_FLOAT_ALIASES)(value))


def determinism(value: Any) -> bool | str:
    if isinstance(value, str) and fold(value) == "auto":
        return "auto"
    result = as_boolean(value)
    if result is None:
        raise InvalidValueError("is not a determinism mode. Choices: true, false, auto.")
    return result


def folder(value: Any) -> str:
    path = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(path, str) or not clean(path) or "\0" in path or fold(path) in BOOLEANS:
        raise InvalidValueError("is not a folder's path. Give one, such as '.cache', or none.")
    return os.path.abspath(os.path.expanduser(clean(path)))


def kernel_mode(value: Any) -> str:
    switch = as_boolean(value)
    if switch is not None:
        return "on" if switch else "off"
    return str(choice("a kernel mode", "auto", "off", "on", "verify")(value))
