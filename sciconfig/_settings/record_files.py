"""What tells a run record from other files, and where its settings end."""

from __future__ import annotations

import re

#: A run record is JSON with this key, whose value is the format version.
RECORD_KEY = "sciconfig_record"
RECORD_VERSIONS = (1, 2)

_HEAD = re.compile(rb'(\{\n  "%b": .*?\n  "values": \{)' % RECORD_KEY.encode(), re.S)


def record_head(path: str) -> str | None:
    """A record as JSON, without its values, however large they are.

    None unless the file is laid out as ``sciconfig run --record`` writes it.
    """
    try:
        with open(path, "rb") as file:
            found = _HEAD.match(file.read(2**20))
    except OSError:
        return None
    return found[1].decode() + "}}" if found and found[1].isascii() else None
