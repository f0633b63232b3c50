"""The tutorial's commands print what it says that they do."""

import sys

import launchers
import pytest
from support import BLOCK, ROOT


@pytest.mark.not_quick
@pytest.mark.slow
def test_each_way_to_train_gives_the_same_error(sandbox):
    for notes, _, code in BLOCK.findall((ROOT / "docs/tutorial.md").read_text()):
        if "file:" in notes:
            sandbox.write(notes.split()[2], code)

    def run(script, backend):
        return sandbox.run(sys.executable, script, DDE_BACKEND=backend).stdout

    printed = run("train.py", "numpy")
    assert float(printed.split()[-1]) < 0.02
    assert (sandbox.cwd / "solution.png").read_bytes().startswith(b"\x89PNG")
    assert run("train.py", "jax") == printed
    resumed = [run("resume.py", backend) for backend in ("numpy", "jax", "numpy")]
    assert resumed[0] != resumed[2] == printed
    assert launchers.run(sandbox, "mpi", 2, "ranks.py", DDE_BACKEND="numpy").stdout == printed
