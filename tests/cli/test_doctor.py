"""``sciconfig doctor``. The slow frameworks are hidden, or replaced by broken ones."""

import json
import re
import subprocess

import pytest
from support import ROOT

SLOW = ("torch", "tensorflow", "paddle")


def rows(text):
    return {cells[0]: cells[1:] for cells in (re.split("  +", line) for line in text.splitlines())}


@pytest.mark.not_quick
def test_backends_that_work_are_missing_or_are_broken(cli, sandbox, without):
    import jax

    sandbox.write("site/torch/__init__.py", "raise OSError('libtorch.so is too old')")
    sandbox.write("site/tensorflow/__init__.py", "import os; os.kill(os.getpid(), 9)")
    path = sandbox.write("sciconfig.toml", 'backend = "jax"\n[jax]\ndefault_float = "float64"')
    variables = without("paddle")
    text = cli("doctor", SCICONFIG_INTRA_OP_THREADS=999, SCICONFIG_SEDE=1, **variables).stdout
    table = rows(text)
    assert table["jax (in use)"][:2] == ["installed", jax.__version__]
    assert table["pytorch"][0] == table["tensorflow"][0] == "broken"
    assert table["paddle"] == ["missing", "-", "pip install paddlepaddle"]
    assert table["default_float"] == ["float64", "float64", str(path)]
    assert table["launcher"] == ["none: one process"]
    for words in ("libtorch.so is too old", "signal 9", "SCICONFIG_SEDE", "= 999 (from", "KERAS_B"):
        assert re.search(f"^warning: .*{re.escape(words)}", text, re.M)

    text = cli("doctor", status=1, DDE_BACKEND="tf", **without("paddle", "jax")).stdout
    assert "error: tensorflow is installed, but broken" in text
    assert rows(text)["numpy"][0] == "installed"


def test_json_is_describe(cli, sandbox):
    variables = {"DDE_BACKEND": "numpy", "SCICONFIG_RANDOM_SEED": 3, "PMI_RANK": 1, "PMI_SIZE": 2}
    wanted = sandbox.json(
        "import json, sciconfig; print(json.dumps(sciconfig.describe()))", **variables
    )
    assert json.loads(cli("doctor", "--json", **variables).stdout) == wanted


@pytest.mark.not_quick
def test_a_broken_configuration_is_reported_with_all_the_rest(cli, sandbox, without):
    sandbox.write("sciconfig.toml", "\nrandom_seed = = 1")
    variables = {
        "SCICONFIG_DEFAULT_FLOAT": "flaot64",
        "SCICONFIG_AUTODIFF": "forward",
        "PMI_RANK": 1,
        "PMI_SIZE": 2,
        **without(*SLOW, "jax"),
    }
    text = cli("doctor", status=1, **variables).stdout
    assert rows(text)["numpy (in use)"][0] == "installed"
    assert rows(text)["autodiff"] == ["forward", "?", "SCICONFIG_AUTODIFF"]
    assert rows(text)["launcher"][0].startswith("mpich, rank 1 of 2")
    assert rows(text)["launcher"][0].endswith("(from PMI_RANK, PMI_SIZE)")
    first, second = re.findall("^error: .*", text, re.M)
    assert "sciconfig.toml, line 2" in first and "Did you mean 'float64'?" in second
    report = json.loads(cli("doctor", "--json", status=1, **variables).stdout)
    assert len(report["errors"]) == 2 and report["settings"]["autodiff"]["value"] == "forward"

    for name, words in (("jxa", "Did you mean 'jax'?"), ("jax", "pip install jax")):
        assert words in cli("doctor", status=1, DDE_BACKEND=name, **variables).stdout


@pytest.mark.backends("jax")
def test_warnings_beside_a_gpu(cli, sandbox, without):
    library, source = sandbox.home / "libnvidia-ml.so.1", ROOT / "tests/hardware/pretend_nvml.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    variables = {"LD_LIBRARY_PATH": sandbox.home, "PRETEND_GPUS": 2, "CUDA_VISIBLE_DEVICES": None}
    variables["JAX_DEFAULT_MATMUL_PRECISION"] = "tensorfloat32"
    text = cli(
        "doctor", DDE_BACKEND="jax", JAX_PLATFORMS="cpu", **variables, **without(*SLOW)
    ).stdout
    assert "GiB free" in rows(text)["cuda:1"][0]
    assert "TF32 is on" in text and "SCICONFIG_TF32=false" in text
    is_cpu_only = rows(text)["jax (in use)"][2] == "CPU only"
    assert ("jax is a CPU-only build" in text) == is_cpu_only
    assert "numpy is a CPU-only" not in text
    assert (
        "pip install nvidia-ml-py"
        in cli("doctor", **variables, **without(*SLOW, "jax", "pynvml")).stdout
    )
