"""Patches that threads enter and leave in any order."""

import itertools
from types import ModuleType

import pytest

from sciconfig._backends.shared.patching import Patches


@pytest.mark.parametrize("order", list(itertools.permutations("abc")))
@pytest.mark.parametrize("kind", ["module", "class", "subclass"])
def test_each_patch_holds_until_its_own_exit(kind, order):
    base = ModuleType("m") if kind == "module" else type("Base", (), {})
    base.f = original = lambda: ""
    owner = type("Sub", (base,), {}) if kind == "subclass" else base
    patches = {x: Patches([(owner, "f", lambda f, x=x: lambda: f() + x)]) for x in "abc"}
    for each in patches.values():
        each.__enter__()
    for done, name in enumerate(order):
        assert set(owner.f()) >= set(order[done:])
        patches[name].__exit__(None, None, None)
    assert owner.f is original and ("f" in vars(owner)) == (kind != "subclass")
