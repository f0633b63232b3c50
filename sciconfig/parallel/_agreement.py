"""Check that the ranks are at the same call, with the same settings and shapes.

Without this, ranks that differ would hang, or add up numbers that have nothing in common.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sciconfig.errors import InvalidValueError
from sciconfig.parallel._engine import Engine


class Fact(NamedTuple):
    """Something that must be equal on every rank."""

    subject: str
    value: str
    #: Where the value came from, which may differ.
    origin: str = ""
    #: True if a rank may be without it.
    is_optional: bool = False


class Facts:
    """Facts with a number that differs where they do, so that one reduction checks them."""

    def __init__(self, facts: Iterable[Fact]) -> None:
        self.facts = list(facts)
        self.code = zlib.crc32(ascii([fact[:2] for fact in self.facts]).encode())


_CALL = "the next call"
_END = "reached the end of the program"


class Step(Facts):
    """One moment that all ranks must reach together."""

    def __init__(self, action: str, facts: Iterable[Fact] = ()) -> None:
        super().__init__([Fact(_CALL, action), *facts])


END = Step(_END)


def meet(engine: Engine, step: Step, weight: float = 0.0, also: Sequence[Facts] = ()) -> float:
    """Wait for all ranks, raise on each of them unless they agree, and add up their weights."""
    own = step.code
    for each in also:
        own += each.code
    code, weight = engine.total(np.array((own, weight))).tolist()
    if code != own * engine.launch.size:
        # A setting that differs comes before the dtypes that differ because of it.
        facts = [step.facts[0], *(fact for each in also for fact in each.facts), *step.facts[1:]]
        compare(dict(enumerate(engine.exchange(facts))))
    return float(weight)


def compare(ranks: Mapping[int, Sequence[Sequence[Any]]]) -> None:
    """Raise at the first subject on which these ranks differ."""
    known = {rank: {fact[0]: Fact(*fact) for fact in facts} for rank, facts in ranks.items()}
    optional = {f.subject for facts in known.values() for f in facts.values() if f.is_optional}
    for subject in dict.fromkeys(subject for facts in known.values() for subject in facts):
        sides: dict[str, tuple[int, Fact]] = {}
        for rank, facts in sorted(known.items()):
            if subject not in facts and subject in optional:
                continue
            fact = facts.get(subject, Fact(subject, "nothing"))
            sides.setdefault(fact.value, (rank, fact))
        if len(sides) > 1:
            raise InvalidValueError(_explain(subject, list(sides.values())[:4]))


def _explain(subject: str, sides: list[tuple[int, Fact]]) -> str:
    found = ", and ".join(
        f"rank {rank} has {fact.value}" + (f" (from {fact.origin})" if fact.origin else "")
        for rank, fact in sides
    )
    if subject == _CALL:
        return f"The ranks are out of step: {found}. Every rank must make each collective call."
    hint = "Give every rank the same."
    if subject == "random_seed":
        hint += " rng(name, per_rank=True) and parallel.sample() give each rank its own numbers."
    if subject.startswith("parallel.sample"):
        hint = "Under strong scaling every rank makes the same calls, and n counts all their rows."
    return f"The ranks disagree on {subject}: {found}. {hint}"
