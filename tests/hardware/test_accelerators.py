"""GPUs that the framework cannot use, Apple's GPU, and accelerators that are no GPU."""

import os
import sys

import pytest
from installed import require

import sciconfig as sc
from sciconfig._hardware import discovery

# A CUDA build of PyTorch on a processor with AMD graphics, and then beside NVIDIA GPUs whose
# driver is too old. Neither can be had here, so the build and the GPUs are pretended.
UNUSABLE = """
import json, os, pathlib, warnings
import torch
import sciconfig as sc
from sciconfig._hardware import discovery
from support import refusal

torch.backends.cuda.is_built = lambda: True
node = pathlib.Path("sys/kfd/kfd/topology/nodes/1")
node.mkdir(parents=True)
(node / "properties").write_text("simd_count 4")
discovery.SYSFS = pathlib.Path("sys")
place = lambda: sc.backend.ones([1]).device.type

sc.set_visible_devices("auto")
found = [len(sc.list_devices()), place(), refusal(sc.set_visible_devices, 0), place()]
sc.set_visible_devices(None)
os.environ["PRETEND_GPUS"] = "2"
with warnings.catch_warnings(record=True) as caught:
    sc.set_visible_devices("auto")
    found += [place(), str(caught[0].message)]
sc.set_visible_devices(1)
found.append(refusal(place))

sc.set_visible_devices(None)
apple = [refusal(sc.set_visible_devices, "mps")]
torch.backends.mps.is_available = lambda: True
sc.set_visible_devices("mps")
apple += [refusal(sc.set_default_float, "float64"), refusal(sc.set_gpu_memory, 0.5)]
apple += [sc.describe()["settings"]["devices"]["effective"], str(sc.Device("mps").native())]
apple.append(refusal(place))
sc.configure(devices="cpu", default_float="float64")
apple += [refusal(sc.set_visible_devices, "mps"), place()]
print(json.dumps([found, apple]))
"""


@pytest.mark.backends("pytorch")
def test_pytorch_takes_only_what_it_can_use(with_gpus):
    found, apple = with_gpus(UNUSABLE, DDE_BACKEND="pytorch", PRETEND_GPUS=0)
    count, auto, named, after, old_driver, warning, named_on_old_driver = found
    assert (count, auto, after, old_driver) == (1, "cpu", "cpu", "cpu")
    assert named.startswith("UnsupportedError") and "AMD GPUs" in named and "NVIDIA" in named
    assert "cannot start CUDA" in warning and "cannot start CUDA" in named_on_old_driver
    absent, float64, memory, effective, native, placed, float64_first, at_last = apple
    assert "no Apple GPU" in absent and "shares the machine's memory" in memory
    assert "has no float64" in float64 and "has no float64" in float64_first
    assert (effective, native, at_last) == ("mps", "mps", "cpu")
    assert "mps" in placed.lower()  # This build was asked for a tensor there.


@pytest.mark.not_quick
@pytest.mark.parametrize("name", ["numpy", "jax", "tensorflow", "paddle"])
def test_mps_is_pytorchs_alone(fresh, name):
    require(name)
    os.environ["DDE_BACKEND"] = name
    with pytest.raises(sc.UnsupportedError, match="'mps'.* only on pytorch"):
        sc.set_visible_devices("mps")


@pytest.mark.backends("tensorflow")
def test_tensorflow_on_apples_gpu_has_no_xla(bkd, monkeypatch):
    from sciconfig._backends.tensorflow import controls

    monkeypatch.setattr(controls, "gpus", lambda: ["GPU:0"])
    monkeypatch.setattr(controls, "_is_gpu_build", lambda: True)
    monkeypatch.setattr(controls, "_xla_by_default", controls._xla_by_default.__wrapped__)
    monkeypatch.setattr(bkd.tf.config, "get_visible_devices", lambda kind: ["GPU:0"])
    assert sc.xla_jit
    monkeypatch.setattr(sys, "platform", "darwin")
    assert not sc.xla_jit
    with pytest.raises(sc.UnsupportedError, match="no XLA for Apple's GPU"):
        sc.enable_xla_jit()


@pytest.mark.not_quick
@pytest.mark.parametrize("platforms", ["tpu", "METAL", None])
def test_auto_leaves_another_accelerator_alone(sandbox, platforms):
    """JAX is kept from loading, since its TPU runtime would look for a cloud."""
    require("jax")
    code = """
        import json, os, sys
        import sciconfig as sc

        found = []
        for value in ("auto", "cpu", "auto"):
            sc.set_visible_devices(value)
            found.append(os.environ.get("JAX_PLATFORMS"))
        assert "jax" not in sys.modules
        print(json.dumps(found))
    """
    found = sandbox.json(code, DDE_BACKEND="jax", JAX_PLATFORMS=platforms, CUDA_VISIBLE_DEVICES="")
    assert found == [platforms, "cpu", platforms]


@pytest.mark.skipif(sys.platform != "linux", reason="ROCm runs on Linux")
def test_rocm_started_by_anyone_ends_the_choice(pretend_gpus, fresh, monkeypatch):
    driver = fresh.write("kfd", "").resolve()
    monkeypatch.setattr(discovery, "_ROCM_DRIVER", str(driver))
    sc.set_visible_devices(1)
    with driver.open(), pytest.raises(sc.TooLateError, match="ROCm has already started"):
        sc.set_visible_devices(2)


def test_a_gpu_that_is_not_there_has_no_native_object(bkd, backend):
    if backend in ("jax", "paddle"):
        with pytest.raises(sc.UnsupportedError, match="cuda:7 is not a device"):
            sc.Device("cuda", 7).native()
    if backend != "pytorch":
        with pytest.raises(sc.UnsupportedError, match="only on pytorch"):
            sc.Device("mps").native()
