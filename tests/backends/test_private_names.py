"""A framework's private names stay in ``_compat.py``, and what replaces its code in ``patches``."""

import ast
import re

import pytest
from support import ROOT

BACKENDS = ROOT / "sciconfig" / "_backends"
PRIVATE_MODULE = re.compile(
    r"\b(autograd|flax|jax|jaxlib|numpy|paddle|tensorflow|tf|torch)(\.\w+)*\._(?!_\w+__)"
    r"|\btensorflow\.(python|core|compiler)\b|\bpaddle\.base\b|keras\}?\.src\b|\b__internal__"
)
#: Python's own, and the marks that we leave on tensors.
ALLOWED = re.compile(r"_replace|_fields|_target|_getframe|_sciconfig\w*|__\w*")


def own_attributes(tree):
    """Those that a class in the file declares, or sets on ``self``."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self":
            yield node.attr
        elif isinstance(node, ast.ClassDef):
            yield from (each.name for each in node.body if isinstance(each, ast.FunctionDef))


def private_names(text):
    tree = ast.parse(text)
    own = set(own_attributes(tree))
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        paths, names = [], []
        if isinstance(node, ast.Attribute):
            paths, names = [f"{getattr(node.value, 'id', '')}.{node.attr}"], [node.attr]
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            paths = [start + alias.name for alias in node.names]
        elif isinstance(node, ast.Constant) and node not in docstrings:
            paths = [str(node.value)]
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in (
            "getattr",
            "hasattr",
            "setattr",
        ):
            names = re.findall(r"^f?'(\w+)", "".join(map(ast.unparse, node.args[1:2])))
        names = [name for name in names if name[0] == "_" and name not in own]
        yield from (name for name in names if not ALLOWED.fullmatch(name))
        yield from (p for p in paths if PRIVATE_MODULE.search(p) and not p.startswith("sciconfig"))


@pytest.mark.parametrize(
    "line",
    [
        "x._version",
        "getattr(node, f'_saved_{name}')",
        "from torch.utils import _python_dispatch",
        "import tensorflow.python.eager.context",
        "sys.modules.get('jax._src.xla_bridge')",
        "paddle.base.core.set_num_threads(1)",
        "tf.__internal__.tf2.enabled()",
    ],
)
def test_private_names_are_seen(line):
    assert list(private_names(line))


def test_only_compat_has_private_names():
    files = [path for path in BACKENDS.rglob("*.py") if path.name != "_compat.py"]
    found = {str(path): set(private_names(path.read_text())) for path in files}
    assert {path: names for path, names in found.items() if names} == {}


def test_only_patches_replaces_functions():
    makes_patches = re.compile(r"(?<!class )\b(Patches|ReadGuard)\(")
    found = [path for path in BACKENDS.rglob("*.py") if makes_patches.search(path.read_text())]
    assert found
    assert [path for path in found if "patches" not in (path.stem, path.parent.name)] == []
