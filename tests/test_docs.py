"""Every Python block in the README and the docs runs, and the tables match the code."""

import re
import sys
from pathlib import Path

import pytest
from support import BLOCK, PAGES, ROOT, python_blocks

from sciconfig._backends import registry
from sciconfig._settings.table import SETTINGS


def examples():
    for name, code, backend, files in python_blocks():
        marks = [pytest.mark.backends(backend)]
        if re.search("torch|jax|tensorflow|paddle", "".join([code, *files.values()])):
            marks.append(pytest.mark.not_quick)
        yield pytest.param(code, files, id=name, marks=marks)


@pytest.mark.parametrize(("code", "files"), list(examples()))
def test_an_example_runs(sandbox, backend, code, files):
    for name, content in files.items():
        sandbox.write(name, content)
    done = sandbox.run(sys.executable, sandbox.write("example.py", code), DDE_BACKEND=backend)
    assert "Traceback" not in done.stderr
    if backend == "numpy" and re.search(r"\b(xp|bkd)\.", code):
        sandbox.run(sys.executable, "-m", "sciconfig", "check", "example.py")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", BLOCK.sub("", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def settings_table():
    rows = ["| Setting | What it is | Values | When unset | Deadline |", "|---|---|---|---|---|"]
    for row in SETTINGS.values():
        values = row.values.replace("**", r"\*\*")
        rows.append(
            f"| `{row.name}` | {row.help} | {values} | {row.unset} | {row.deadline or ''} |"
        )
    return "\n".join(rows)


def test_the_table_of_settings_is_the_one_in_the_code():
    table = settings_table()
    assert table in Path(ROOT, "docs/configuration.md").read_text(), f"It should read:\n{table}"


def test_the_table_of_backends_says_no_wherever_a_control_is_missing():
    lines = Path(ROOT, "docs/backends.md").read_text().splitlines()
    rows = {line.split("`")[1]: line.split("|")[2:-1] for line in lines if line.startswith("| `")}
    for name, row in SETTINGS.items():
        for spec, cell in zip(registry.built_in(), rows[name]) if row.controlled else ():
            assert (cell.strip() == "no") == (name not in spec.controls.settings), (name, spec.name)
