"""The one command for a machine with a GPU, on pretend GPUs."""

import sys

import pytest
from support import ROOT

SCRIPT = ROOT / "scripts" / "gpu-report"


@pytest.mark.not_quick
def test_the_report(sandbox, nvml_folder):
    def report(*options, count=2):
        pretend_gpus = {"LD_LIBRARY_PATH": nvml_folder, "PRETEND_GPUS": count}
        command = [sys.executable, SCRIPT, "--backend", "numpy", *options]
        return sandbox.run(*command, check=False, CUDA_VISIBLE_DEVICES=None, **pretend_gpus)

    path = sandbox.cwd / "gpu-report.md"
    assert "There is no GPU" in report(count=0).stderr and not path.exists()

    assert report().returncode == 1
    assert "| no | not run | not run |" in path.read_text()
    assert "numpy computes on the CPU" in path.read_text()

    plugin = f"""
        import pytest

        def pytest_runtest_call(item):
            if "identities" in item.name:
                pytest.fail("planted in {sandbox.home}/x")
    """
    sandbox.write(sandbox.home / "planting.py", plugin)
    options = ["-o", f"pythonpath=tests {sandbox.home}", "-pplanting", "-k", "identities"]
    done = report("--even-on-cpu", "--quick", *options)
    text = path.read_text()
    assert done.returncode == 1 and "- cuda:1: Pretend 1, 16 GiB" in text
    assert "planted in ~/x" in text and "GPU-" not in text
    row = next(line for line in text.splitlines() if line.startswith("| numpy"))
    passed, failed, _ = map(int, row.split("|")[5].split("/"))
    assert (passed, failed) == (0, 1) and "numpy: FAILED, with 1 faults" in done.stdout
    assert "numpy: PASSED" in report("--even-on-cpu", "--quick").stdout
