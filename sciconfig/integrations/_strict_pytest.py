"""Under ``pytest --sciconfig-backend strict``, code that is not portable fails its test."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from sciconfig._backends.strict import findings

_Around = Generator[None, Any, Any]


class FailOnFindings:
    def __init__(self) -> None:
        self._notes: dict[findings.Finding, None] = {}

    def _faults(self, found: dict[findings.Finding, None]) -> str:
        self._notes.update({each: None for each in found if each.is_note})
        return "\n".join(findings.by_line({each: None for each in found if not each.is_note}))

    def _failing(self) -> _Around:
        with findings.collected() as found:
            result = yield
        if faults := self._faults(found):
            pytest.fail(faults, pytrace=False)
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self) -> _Around:
        return (yield from self._failing())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> _Around:
        return (yield from self._failing())

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> _Around:
        with findings.collected() as found:
            report = yield
        if (faults := self._faults(found)) and report.passed:
            report.outcome, report.longrepr = "failed", faults
        return report

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for line in findings.by_line(self._notes):
            terminalreporter.write_line(line)
