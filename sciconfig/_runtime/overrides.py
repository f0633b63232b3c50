"""The ``override`` blocks that are open. Generators and tasks may end them in any order."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import NamedTuple

from sciconfig._backends.contract.settings import Undo
from sciconfig._settings.entries import Entry, Stated


class Block(NamedTuple):
    #: The object that stands for the block while it is open.
    ticket: object
    thread: threading.Thread
    #: The block's own entries, each with the one that comes back after it, if any.
    replaced: Sequence[tuple[Entry, Entry | None]]
    #: Undoes the block's seeding and drawing, if it set the seed.
    restore_generators: Undo | None


class Ending(NamedTuple):
    blocks: tuple[Block, ...]
    stated: Stated
    restore_generators: Undo | None


def end(blocks: Sequence[Block], ticket: object, stated: Stated) -> Ending:
    """What is left when a block ends.

    A setting that a later block has set again stays as it is. That block then brings back what
    this one would have.
    """
    place = next(index for index, block in enumerate(blocks) if block.ticket is ticket)
    back = {(own.level, own.name): old for own, old in blocks[place].replaced}
    restore, left = blocks[place].restore_generators, list(blocks[:place])
    for later in blocks[place + 1 :]:
        replaced = [(own, back.pop((own.level, own.name), old)) for own, old in later.replaced]
        if restore and later.restore_generators:
            later, restore = later._replace(restore_generators=restore), None
        left.append(later._replace(replaced=replaced))
    kept = {key: entry for key, entry in {**stated, **back}.items() if entry is not None}
    return Ending(tuple(left), kept, restore)
