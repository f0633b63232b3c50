"""A pytest plugin: ``--sciconfig-backend``, the ``backends`` marker and ``sciconfig_isolated``.

pytest imports it in every project of an environment that has sciconfig. So it does nothing, and
imports no more of sciconfig, until one of the three is used.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import pytest

from sciconfig.errors import ConfigError, InvalidValueError, TooLateError

if TYPE_CHECKING:
    from sciconfig._settings.entries import Stated

_FLAG = "--sciconfig-backend"
_MARKER = "backends(*names): skip the test unless sciconfig's backend is one of these"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("sciconfig").addoption(
        _FLAG, metavar="NAME", help="the backend for the tests, and for the processes they start"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # A conftest.py often imports the library under test, which fixes the backend.
    _choose(early_config, getattr(early_config.known_args_namespace, "sciconfig_backend", None))


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", _MARKER)
    # Where a conftest.py loads the plugin, the hook above came too early for it.
    _choose(config, config.getoption(_FLAG))


def _choose(config: pytest.Config, name: str | None) -> None:
    if name is None:
        return
    from sciconfig._runtime.state import runtime
    from sciconfig._settings.entries import Entry, Level

    try:
        entry = Entry("backend", name, Level.FLAG, _FLAG, _FLAG).parsed()
        patch = pytest.MonkeyPatch()
        config.add_cleanup(patch.undo)
        patch.setenv("DDE_BACKEND", entry.value)
        patch.delenv("SCICONFIG_BACKEND", raising=False)
        runtime.write([entry], load=False)
    except ConfigError as error:
        raise pytest.UsageError(str(error)) from None


def pytest_report_header(config: pytest.Config) -> str | None:
    name = config.getoption(_FLAG)
    return f"sciconfig backend: {name}" if name else None


def _has_own_marker(config: pytest.Config) -> bool:
    lines = [line for line in config.getini("markers") if line != _MARKER]
    return any(line.partition(":")[0].partition("(")[0].strip() == "backends" for line in lines)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    marker = item.get_closest_marker("backends")
    if marker is None:
        return
    from sciconfig._api.selection import get_preferred_backend
    from sciconfig._backends import registry
    from sciconfig._util.messages import blame

    try:
        names = []
        for name in marker.args or [None]:
            with blame("backend", name, f"the backends marker of {item.name}"):
                names.append(registry.find(name).name)
    except InvalidValueError as error:
        if _has_own_marker(item.config):
            return  # The project means something else by it, such as databases.
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    backend = get_preferred_backend()
    if backend not in names:
        reason = f"runs on {', '.join(names)}, and the backend is {backend}"
        # Reported at the test's line, as pytest's own skip marker is.
        item.add_marker(pytest.mark.skip(reason=reason))


def _go_back(before: Stated, names: Collection[str]) -> None:
    from sciconfig._runtime.state import runtime

    wanted = {key: entry for key, entry in runtime.stated.items() if key[1] not in names}
    wanted.update({key: entry for key, entry in before.items() if key[1] in names})
    if wanted != runtime.stated:
        runtime.restate(wanted)


def _restore(before: Stated) -> None:
    from sciconfig._runtime.state import runtime
    from sciconfig._settings.table import SETTINGS
    from sciconfig._util.messages import warn

    # Each with a deadline goes by itself, so that one that is too late holds back no other.
    groups = [[name] for name, row in SETTINGS.items() if row.deadline]
    for names in ([name for name, row in SETTINGS.items() if not row.deadline], *groups):
        try:
            _go_back(before, names)
        except TooLateError:
            kept = [e for k, e in runtime.stated.items() if e.name in names and before.get(k) != e]
            listed = ", ".join(f"{e.name} = {e.value!r} (from {e.where})" for e in kept)
            warn(
                f"sciconfig_isolated cannot undo {listed}, as its deadline has passed, so it holds "
                "for the tests that follow. Test such a setting in a process of its own."
            )


@contextmanager
def _isolated() -> Iterator[None]:
    from sciconfig._runtime import randomness
    from sciconfig._runtime.state import runtime

    # Not an override, which would refuse the writes of every thread that the test starts.
    restore_generators, before = randomness.snapshot(runtime.load()), runtime.stated
    with ExitStack() as afterwards:
        afterwards.callback(restore_generators)
        afterwards.callback(_restore, before)
        yield


@pytest.fixture
def sciconfig_isolated() -> Iterator[None]:
    """Puts sciconfig's settings and all random state back after the test. It loads the backend."""
    with _isolated():
        yield
