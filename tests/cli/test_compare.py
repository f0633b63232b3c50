"""``sciconfig compare``, and how two values are judged."""

import argparse
import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from sciconfig._api.results import RecordedValue
from sciconfig._cli import compare
from sciconfig._cli.comparison_table import difference
from sciconfig._cli.output import Printer
from sciconfig._cli.run_records import RunRecord

NAN, INF = float("nan"), float("inf")


def series(*arrays, precision="float64"):
    return [RecordedValue(np.array(array), precision) for array in arrays]


@pytest.mark.parametrize(
    ("a", "b", "options", "differs", "size"),
    [
        (series([4, 1e-20]), series([4, 2e-20]), {}, False, 2.5e-16),
        (series(1.0), series(1 + 1e-7), {}, True, 1e-7),
        (series(1.0), series(1 + 1e-7, precision="float32"), {}, False, 1e-7),
        (series(1.0), series(1 + 1e-7), {"rtol": 1e-6}, False, 1e-7),
        (series(1.0), series(1 + 1e-12), {"rtol": 0}, True, 1e-12),
        (series(0.0), series(1e-17), {}, True, 1),
        (series(0.0), series(1e-17), {"atol": 1e-15}, False, 1),
        (series(1e9, 1e-9), series(1e9, 2e-9), {}, True, 0.5),
        (series([2e11, 0.3]), series([2e11, 0.49]), {}, True, 0.19),
        (series([2e11, 2e11, 0.3]), series([2e11, 2e11, 0.49]), {}, True, 9.5e-8),
        (
            series([2e11, 7e10, 0.3], precision="float32"),
            series([2e11, 7e10, 0.49]),
            {},
            True,
            0.19,
        ),
        (series([2.0, 3e-12]), series([2.0, 4.9e-12]), {}, True, 9.5e-8),
        (series([1, 1e-17, -1e-17, 0]), series([1, -1e-17, 0, 0]), {}, False, 2e-12),
        (series([1, 2, 3, 1e-3]), series([1, 2, 3, 1e-3 + 1e-9]), {}, False, 1e-9),
        (series(1j), series(-1j), {}, True, 2),
        (series(2**62, precision="exact"), series(2**62 + 1, precision="exact"), {}, True, 2**-62),
        (series(True, precision="exact"), series(False, precision="exact"), {}, True, 1),
        (series([NAN, INF, 1]), series([NAN, INF, 1]), {}, False, 0),
        (series([INF, 1]), series([INF, 2]), {}, True, 0.5),
        (series(NAN), series(1.0), {"rtol": 9, "atol": 9}, True, INF),
        (series(INF), series(-INF), {}, True, INF),
        (series([1.0]), series(1.0), {}, True, INF),
        (series(1.0), series(1.0, 1.0), {}, True, INF),
        (series([]), series([]), {}, False, 0),
    ],
)
def test_differences(a, b, options, differs, size):
    for pair in ((a, b), (b, a)):
        found = difference(*pair, **{"rtol": None, "atol": 0, **options})
        assert found.is_too_large == differs
        assert found.size == pytest.approx(size, rel=1e-3, abs=0)


@pytest.mark.not_quick
def test_all_installed_backends_agree_with_one_seed(cli, sandbox, without):
    sandbox.write(
        "s.py",
        """
        import sys, sciconfig as sc
        print("noise")
        x = sc.backend.as_real(sc.rng().normal(size=int(sys.argv[2])))
        sc.record(gradient=sc.grad(lambda x: sc.backend.reduce_sum(sc.backend.tanh(x)))(x))
        """,
    )
    variables = without("torch", "tensorflow", "paddle")
    done = cli("compare", "--default-float", "float64", "s.py", "--rtol", 5, **variables)
    assert done.stderr == "[1/2] numpy\n[2/2] jax\n"
    found = re.findall(r"^(\w+) +\S+ +(\d+) +float64 +[\d.]+ s +ok$", done.stdout, re.M)
    assert found == [("numpy", found[0][1]), ("jax", found[0][1])]
    size = re.search(r"^gradient .* \(5\) +(\S+) +1e-08 +ok$", done.stdout, re.M)[1]
    assert float(size) < 1e-14 and done.stdout.endswith("All 2 backends agree.\n")


@pytest.mark.not_quick
def test_a_difference_fails_unless_rtol_allows_it(cli, sandbox):
    # Asking only for the name loads no framework, which keeps this quick.
    sandbox.write(
        "s.py",
        """
        import sciconfig as sc
        sc.record(same=1.0, other={"numpy": 1.0, "jax": 1.01, "pytorch": 0.99}[sc.backend_name])
        """,
    )
    words = ["compare", "--backends", "np,jax,torch"]
    text = cli(*words, "s.py", status=1).stdout
    assert re.search(r"^same +1 +0 +0.0003 +ok$", text, re.M)
    assert re.search(r"^other +1 +2.0e-02 +jax / pytorch +0.0003 +DIFFERS$", text, re.M)
    assert re.search(r"^other +jax +1.01$", text, re.M)
    cli(*words, "--rtol", 0.03, "s.py")


@pytest.mark.not_quick
@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("pass", "Nothing was recorded"),
        ("sc.record(a=1); assert sc.backend_name == 'numpy', 'the reason'", "the reason"),
        ("sc.record(a=1); sc.set_backend('numpy')", "the script chose numpy"),
        ("sc.record(**{sc.backend_name: 1})", "not in jax"),
        ("sc.record(a=1); os._exit(0)", "ended without saving"),
    ],
)
def test_other_failures(cli, sandbox, code, words):
    sandbox.write("s.py", f"import os, sciconfig as sc\n{code}")
    done = cli("compare", "--backends", "numpy,jax", "s.py", status=1)
    assert words in done.stdout + done.stderr and "agree" not in done.stdout


def test_a_run_that_never_used_its_backend_is_marked(capsys):
    run = compare._BackendRun("jax", 1.0, RunRecord(versions={"torch": "2"}), "", [])
    compare._report(Printer(sys.stdout), [run], argparse.Namespace(rtol=None, atol=0.0))
    assert "the script never used jax" in capsys.readouterr().out


def test_deepxde_with_no_framework_fails(cli, sandbox, without):
    sandbox.write("s.py", "import sciconfig; sciconfig.record(a=1)")
    variables = without("torch", "jax", "tensorflow", "paddle")
    assert "DeepXDE" in cli("compare", "--deepxde", "s.py", status=1, **variables).stderr


def test_ending_it_ends_its_child(sandbox):
    code = "import os, time; open('p', 'w').write(str(os.getpid())); os.rename('p', 'pid')"
    sandbox.write("s.py", f"{code}; time.sleep(60)")
    command = [sys.executable, "-m", "sciconfig", "compare", "s.py"]
    environ = sandbox.environ(TMPDIR=sandbox.home)
    with subprocess.Popen(command, cwd=sandbox.cwd, env=environ) as process:
        while not (sandbox.cwd / "pid").exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert not list(sandbox.home.glob("sciconfig-*"))
    with pytest.raises(ProcessLookupError):
        os.kill(int((sandbox.cwd / "pid").read_text()), 0)
