"""``sciconfig check``, and the proof that each difference in its table exists."""

import ast
import re
import sys
import warnings

import numpy as np
import pytest
from support import ROOT

import sciconfig as sc
from sciconfig._backends.strict.differences import DIFFERENCES, FUNCTIONS

HEAD = """\
import math
import numpy as np
import sciconfig as sc
from sciconfig import backend as bkd, xp
def fresh(): return bkd.as_real(np.array([[1.0, 2, 3], [4, 5, 6], [7, 8, 10]]))
"""


def check(sandbox, *words, **variables):
    return sandbox.run(sys.executable, "-m", "sciconfig", "check", *words, check=False, **variables)


def outcome(bkd, code):
    """The value of the last statement, or None if it raises."""
    names = {}
    *statements, last = ast.parse(f"{HEAD}x = fresh()\n{code}").body
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            exec(ast.unparse(statements), names)
            return bkd.to_numpy(eval(ast.unparse(last), names)).astype(float).tolist()
    except Exception:
        return None


@pytest.mark.parametrize("key", DIFFERENCES)
def test_the_difference_exists_on_the_backends_that_are_named(bkd, backend, key):
    row = DIFFERENCES[key]
    with sc.override(default_float="float64"):
        found, meant = outcome(bkd, row.code), outcome(bkd, row.instead)
    assert meant is not None
    is_same = (
        np.shape(found) == np.shape(meant)
        and found is not None
        and np.allclose(found, meant, 1e-12, 0)
    )
    assert is_same == (backend not in row.backends), found


def test_each_row_is_found_once_in_one_run_and_no_hint_is(sandbox):
    lines = [f"x = fresh(); {code}" for row in DIFFERENCES.values() for code in row[2:]]
    body = "".join(f"    {line}\n" for line in lines)
    sandbox.write(
        "script.py", f"{HEAD}for _ in range(2):\n{body}print('ran', __import__('sys').argv[1:])"
    )
    done = check(sandbox, "script.py", "--own", "1")
    found = re.findall(r"^script.py:(\d+): (.*?)(?: For `.*)?$", done.stderr, re.M)
    first = HEAD.count("\n") + 2
    assert found == [(str(first + 2 * i), str(row)) for i, row in enumerate(DIFFERENCES.values())]
    assert (done.returncode, done.stdout) == (1, "ran ['--own', '1']\n")


def test_other_forms_and_portable_look_alikes(sandbox):
    wrong = [
        "sc.jit(lambda x: np.sin(x))(x)",
        "sc.jit(lambda x: x * bkd.to_numpy(x)[0, 0])(x)",
        "sc.jit(lambda x: [row for row in x])(x)",
        "sc.cond(x.ndim == 2, xp.sin, xp.cos, x)",
        "y = fresh(); row = y[0]; row *= 2; y + 1",
        "x * np.ones(3)",
        "(x > 1) + 1.0",
        "xp.arange(3) * 0.5",
        "x[xp.arange(2)]",
        "x.reshape(-1)",
        "(x == 0) | (x > 1)",
        "sc.grad(lambda t: 1 % t)(0.3)",
        "sc.hessian(bkd.elu)(x - 5)",
        "sc.partials(xp.abs, (0, 0))(x - 1)",
        "sc.laplacian(lambda p: bkd.norm(p, axis=1, keepdims=True))(0 * x)",
        "sc.hessian(lambda p: abs(p) ** 2)(x - 1)",
        "sc.hessian(lambda p: xp.copysign(p, 1.0) ** 2)(x - 1)",
        "sc.hessian(lambda p: xp.max(p, axis=1, keepdims=True) ** 2)(0 * x)",
        "sc.hessian(lambda p: xp.special.i0e(p))(x - 1)",
        "sc.grad(lambda t: xp.sum((x - 1) ** t))(0.0)",
        "x / 1e-38",
        "xp.divide(1e-30, x * 1e-40)",
        "sc.grad(lambda t: xp.sqrt(t))(1e-40)",
        "(-xp.astype(x, xp.complex64)) ** 0.5",
        "xp.acos(xp.conj(xp.astype(x, xp.complex64)))",
    ]
    right = [
        "total = 0 * x; total += x; total += x; total * 2",
        "print(f'{sc.jit(xp.sum)(x):.1f}', float(sc.jit(xp.sum)(x)), hasattr(x, 'numpy'))",
        "x[0, 1:], x[..., None], x[x > 4], x.shape, x.ndim, x.dtype, np.float64(2) * x, 2 ** -x",
        "x**0.1, xp.astype(x, xp.float64) ** -1.5, x**x, x % 2, xp.arange(3) // 2",
        "sc.jit(lambda x, n: x if n > 1 else -x)(x, 2)",
        "sc.jacobian(xp.abs)(x - 1), sc.hessian(xp.abs)(x), sc.hessian(bkd.softplus)(x - 1)",
        "sc.hessian(lambda p: xp.max(p, axis=1, keepdims=True) ** 2)(x)",
        "sc.hessian(xp.nn.softmax)(0 * x), sc.grad(lambda t: xp.sum((x - 1) ** t))(2.0)",
        "xp.exp(-10 * x) / 2, xp.log(x + 1e-40), xp.linalg.vector_norm(x * 1e-22)",
        "z = xp.astype(x, xp.complex64); xp.sqrt(xp.conj(z)), xp.acos(z), (-z) ** 2",
        "sc.laplacian(lambda p: xp.where(p > 1, p * p, 0))(x)",
        "sc.grad(lambda t: t * float(bkd.to_numpy(bkd.stop_gradient(t))))(2.0)",
        "sc.grad(lambda t: print(t, f'{t:.1f}', '%.1f' % t) or t)(2.0)",
    ]
    sandbox.write("script.py", HEAD + "x = fresh()\n" + "\n".join(wrong + right))
    done, first = check(sandbox, "script.py"), HEAD.count("\n") + 2
    flagged = [int(line) - first for line in re.findall(r"^script.py:(\d+): ", done.stderr, re.M)]
    assert flagged == list(range(len(wrong))) and "Traceback" not in done.stderr, done.stderr


def test_a_read_inside_a_derivative_raises_as_on_every_backend(sandbox):
    sandbox.write("test_reads.py", (ROOT / "tests/transforms/test_reads.py").read_text())
    sandbox.write("conftest.py", "import pytest\nbkd = pytest.fixture(lambda: None, name='bkd')")
    script = "import pytest; pytest.main(['-q', '-k', 'every_read or every_transform'])"
    assert "2 passed" in sandbox.run(sys.executable, "-c", script, DDE_BACKEND="strict").stdout


def test_a_method_gets_its_own_hint(sandbox):
    sandbox.write("script.py", HEAD + "x = fresh()\nx.mean()\nx.exp()\nx.at[0].set(1)")
    done = check(sandbox, "script.py")
    hints = re.findall(r"^script.py:(\d): .* use `(.*)`", done.stderr, re.M)
    assert hints == [("7", "xp.mean"), ("8", "xp.exp"), ("9", "xp.scatter")], done.stderr
    assert all(
        callable(eval(f, {"sc": sc, "xp": sc.xp, "bkd": sc.backend})) for f in FUNCTIONS.values()
    )


def test_a_refused_setting_is_a_note(sandbox):
    sandbox.write("script.py", HEAD + "sc.enable_xla_jit()\nsc.set_default_float('mixed')\nfresh()")
    done = check(sandbox, "script.py", DDE_BACKEND="jax")
    assert done.returncode == 0
    assert "script.py:6: note: xla_jit = True is refused on numpy, pytorch, paddle." in done.stderr
    assert "script.py:7: note: default_float = 'mixed' is refused on numpy, jax," in done.stderr


def test_a_script_that_fails_shows_its_own_traceback_after_the_findings(sandbox):
    sandbox.write("script.py", HEAD + "fresh().T\n1 / 0")
    done = check(sandbox, "script.py")
    finding, heading, frame = done.stderr.splitlines()[:3]
    assert done.returncode == 1 and finding.startswith("script.py:6: ")
    assert heading.startswith("Traceback") and 'script.py", line 7' in frame


def test_a_script_that_chooses_its_backend_is_not_passed_unchecked(sandbox):
    sandbox.write("script.py", HEAD + "sc.set_backend('numpy')\nfresh().T")
    done = check(sandbox, "script.py")
    assert done.returncode == 2 and "Nothing was checked" in done.stderr


@pytest.mark.not_quick
def test_it_loads_no_framework_and_stands_in_no_list(sandbox):
    script = """
        import sys
        assert sc.backend_name == "strict" and "strict" not in bkd.available_backends()
        sc.configure(random_seed=0, default_float="float64", intra_op_threads=1, tf32=False)
        sc.grad(xp.sum)(fresh())
        assert not {"torch", "jax", "tensorflow", "paddle"} & set(sys.modules)
    """
    sandbox.write("script.py", HEAD + re.sub(r"(?m)^ +", "", script))
    assert check(sandbox, "script.py").returncode == 0


def test_pytest_fails_the_tests_that_are_not_portable(sandbox):
    tests = "def test_bad(): fresh()[[0]]\ndef test_good(): sc.enable_xla_jit(); fresh()[0]\n"
    sandbox.write("test_library.py", HEAD + tests)
    sandbox.write("test_top.py", HEAD + "y = fresh().T\n")
    command = (
        "-m",
        "pytest",
        "-q",
        "--sciconfig-backend",
        "strict",
        "--continue-on-collection-errors",
    )
    report = sandbox.run(sys.executable, *command, check=False).stdout
    assert "1 failed, 1 passed, 1 error" in report
    for words in (
        "test_library.py:6: A list as",
        "test_library.py:7: note:",
        "test_top.py:6: A method",
    ):
        assert words in report


@pytest.mark.not_quick
def test_it_passes_the_conformance_suite(sandbox):
    command = (
        "-m",
        "pytest",
        "-q",
        "-x",
        "--sciconfig-backend",
        "strict",
        "--pyargs",
        "sciconfig.testing",
    )
    sandbox.run(sys.executable, *command)


EXAMPLES = sorted(p for p in (ROOT / "examples").glob("*.py") if "__main__" in p.read_text())


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_the_examples_are_portable(sandbox, path):
    done = check(sandbox, path, *(["--steps", "3"] if '"--steps"' in path.read_text() else []))
    assert done.returncode == 0, done.stderr


def test_the_docs_list_the_table():
    rows = [
        f"| {row.what.rstrip(',')} | {row.where.replace(' ', ', ')} "
        f"| `{row.code}` | `{row.instead}` |"
        for row in DIFFERENCES.values()
    ]
    table = "\n".join(rows)
    assert table in (ROOT / "docs/portability.md").read_text(), f"It should read:\n{table}"
