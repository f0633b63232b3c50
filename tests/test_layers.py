"""What import-linter cannot see: modules that are named in strings, and circles of files."""

import ast
import graphlib
import re
import sys

import pytest
import tomlkit
from support import ROOT

import sciconfig as sc

FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "sciconfig").rglob("*.py")
}
CONTRACT = tomlkit.parse((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"][
    "contracts"
][0]
DEPTHS = {name: i for i, line in enumerate(CONTRACT["layers"]) for name in line.split(" | ")}


def is_entry_point_group(node):
    return isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).endswith("GROUP")


def nodes(tree):
    """All but docstrings, and what only a type checker reads."""
    for node in ast.iter_child_nodes(tree):
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            yield from nodes(ast.Module(node.orelse, []))
        elif not is_docstring and not is_entry_point_group(node):
            yield node
            yield from nodes(node)


def imports(text):
    """The modules of ours that a file imports anywhere, or names in a string of its own."""
    for node in nodes(ast.parse(text)):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                yield inner if inner in FILES else node.module
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.Constant) and re.fullmatch(r"sciconfig\.[\w.]+", str(node.value)):
            yield node.value.rstrip(".")


def graph():
    # The package's own names lead everywhere, and are loaded at their first use.
    return {
        name: {other for other in imports(path.read_text()) if other in FILES} - {name, "sciconfig"}
        for name, path in FILES.items()
        if name not in ("sciconfig", "sciconfig.__main__")
    }


def test_no_string_names_a_higher_layer():
    def depth(name):
        return DEPTHS[name.split(".")[1]]

    assert [(a, b) for a, others in graph().items() for b in others if depth(b) < depth(a)] == []


def test_no_files_import_each_other():
    graphlib.TopologicalSorter(graph()).prepare()


@pytest.mark.parametrize(
    "line",
    ["import_module('sciconfig.parallel._job')", "def f():\n from sciconfig.parallel import _job"],
)
def test_hidden_imports_are_seen(line):
    assert list(imports(line)) == ["sciconfig.parallel._job"]


def test_every_public_name_is_exported_and_loads():
    lazy = set(sc._homes) - {
        "backend",
        "integrations",
        "kernels",
        "optim",
        "parallel",
        "random",
        "solvers",
        "xp",
    }
    assert lazy <= set(sc.__all__) and all(hasattr(sc, name) for name in sc.__all__)


def test_released_pickles_open(sandbox):
    script = """
        import pickle, sys
        import numpy as np

        real, shared, device = pickle.loads(open(sys.argv[1], "rb").read())
        assert (real(np), shared(np), str(device)) == (np.float64, np.float32, "cuda:1")
    """
    sandbox.python(script, ROOT / "tests/samples/released.pickle", DDE_BACKEND="numpy")


def test_the_generated_files_are_up_to_date(sandbox):
    sandbox.run(sys.executable, ROOT / "scripts" / "generate", "--check")
