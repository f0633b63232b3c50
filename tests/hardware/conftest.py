import ctypes
import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def nvml_folder(tmp_path_factory):
    """Holds a pretend NVML library, for a child's LD_LIBRARY_PATH."""
    folder, name = tmp_path_factory.mktemp("nvml"), "libnvidia-ml.so.1"
    source = Path(__file__).with_name("pretend_nvml.c")
    build = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{name}", "-o", folder / name, source]
    subprocess.run(build, check=True)
    return folder


@pytest.fixture
def pretend_gpus(fresh, nvml_folder, monkeypatch):
    """Gives this process six pretend GPUs. Call it with variables to inherit a mask."""
    import pynvml

    path = str(nvml_folder / "libnvidia-ml.so.1")
    monkeypatch.setattr("sciconfig._hardware.discovery._NVML", path)
    monkeypatch.setattr(pynvml, "nvmlLib", ctypes.CDLL(path))
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    os.environ["PRETEND_GPUS"] = "6"
    return os.environ.update


@pytest.fixture
def with_gpus(sandbox, nvml_folder):
    """Runs a script beside six pretend GPUs, and parses its last line."""

    def run(code, **variables):
        ours = {"LD_LIBRARY_PATH": nvml_folder, "PRETEND_GPUS": 6, "CUDA_VISIBLE_DEVICES": None}
        return sandbox.json(code, **{**ours, **variables})

    return run
