"""What mypy, pyright and an editor make of a user's code."""

import importlib
import inspect
import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from support import ROOT, python_blocks

pytestmark = pytest.mark.not_quick
USER_CODE = Path(__file__).with_name("user_code.py")
FRAMEWORKS = "torch jax jaxlib tensorflow keras paddle flax optax deepxde scipy matplotlib".split()


@pytest.fixture
def project(sandbox):
    """The file above, the examples and the docs' blocks. Gives the lines that must be flagged."""
    for path in (USER_CODE, *(ROOT / "examples").glob("*.py")):
        shutil.copy(path, sandbox.cwd)
    for name, code, backend, files in python_blocks():
        if backend == "numpy":  # The others are mostly the frameworks' own calls.
            sandbox.write(re.sub(r"\W", "_", name) + ".py", code)
            for module in filter(lambda name: name.endswith(".py"), files):
                sandbox.write(module, files[module])
    lines = enumerate(USER_CODE.read_text().splitlines(), 1)
    return {(USER_CODE.name, number) for number, line in lines if line.endswith("# wrong")}


def test_mypy(sandbox, project):
    # As for a user who has none of them. Reading the frameworks would take minutes.
    skipped = ",".join(f"{name}.*" for name in FRAMEWORKS)
    settings = "check_untyped_defs = True\nignore_missing_imports = True\nfollow_imports = silent"
    skip = "follow_imports = skip\nfollow_imports_for_stubs = True"
    sandbox.write("mypy.ini", f"[mypy]\n{settings}\n[mypy-{skipped}]\n{skip}\n")
    report = sandbox.run(sys.executable, "-m", "mypy", ".", check=False).stdout
    found = {(name, int(line)) for name, line in re.findall(r"^(\S+):(\d+): error", report, re.M)}
    assert found == project, report


def test_pyright(sandbox, project):
    command = sys.executable, "-m", "pyright", "--pythonpath", sys.executable, "--outputjson"
    done = sandbox.run(*command, check=False, PYRIGHT_PYTHON_IGNORE_WARNINGS="1")
    errors = [d for d in json.loads(done.stdout)["generalDiagnostics"] if d["severity"] == "error"]
    found = {(Path(d["file"]).name, d["range"]["start"]["line"] + 1): d["message"] for d in errors}
    assert found.keys() == project, {place: found.get(place) for place in found.keys() ^ project}


@pytest.mark.parametrize(
    "path",
    [
        "",
        ".backend",
        ".xp",
        ".xp.linalg",
        ".xp.fft",
        ".xp.nn",
        ".xp.special",
        ".parallel",
        ".kernels",
        ".config",
    ],
)
def test_an_editor_completes_and_documents_every_public_name(path):
    import jedi

    module = importlib.import_module(f"sciconfig{path}")
    script = jedi.Script(
        f"import sciconfig{path} as m\nm.", environment=jedi.InterpreterEnvironment()
    )
    offered = {each.name: each for each in script.complete()}
    assert set(module.__all__) <= offered.keys()
    lacking = []
    for name in set(module.__all__) & set(dir(module)):
        function = getattr(module, name)
        if inspect.isfunction(function):
            signature, text = inspect.signature(function), offered[name].docstring(raw=True)
            if signature.parameters and "Args:" not in text:
                lacking.append(f"{name}: Args")
            if str(signature.return_annotation) != "None" and "Returns:" not in text:
                lacking.append(f"{name}: Returns")
    assert not lacking
