"""A pytest plugin: ``--sciconfig-backend``, the ``backends`` marker and ``sciconfig_isolated``.

pytest imports it in every project of an environment that has sciconfig. So it stands outside the
package, whose import makes the user's settings hold, and imports that only when it is used.
"""

from __future__ import annotations

from collections.abc import Iterator

import pytest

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
    from sciconfig.errors import ConfigError

    try:
        entry = Entry("backend", name, Level.FLAG, _FLAG, _FLAG).parsed()
        patch = pytest.MonkeyPatch()
        config.add_cleanup(patch.undo)
        patch.setenv("DDE_BACKEND", entry.value)
        patch.delenv("SCICONFIG_BACKEND", raising=False)
        runtime.stage([entry])
        if entry.value == "strict" and not config.pluginmanager.has_plugin("sciconfig-strict"):
            from sciconfig.integrations._strict_pytest import FailOnFindings

            config.pluginmanager.register(FailOnFindings(), "sciconfig-strict")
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
    from sciconfig.errors import InvalidValueError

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


@pytest.fixture
def sciconfig_isolated() -> Iterator[None]:
    """Puts sciconfig's settings and all random state back after the test. It loads the backend."""
    from sciconfig._api.isolation import isolated

    with isolated():
        yield
