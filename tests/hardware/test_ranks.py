"""Each rank takes the GPU of its local rank."""

import os

import launchers
import pytest
from installed import require
from support import TENSORFLOWS

import sciconfig as sc


@pytest.mark.filterwarnings("ignore:.*CPU-only build")
@pytest.mark.parametrize(
    ("mask", "devices", "local_rank", "gpu"),
    [
        (None, None, 2, "2"),
        ("3,5", None, 1, "5"),
        ("3,5", None, 2, "3"),
        ("4", None, 3, "4"),
        ("1,3,5", "1,2", 1, "5"),
    ],
)
def test_a_rank_sees_one_gpu_of_the_inherited_mask(pretend_gpus, mask, devices, local_rank, gpu):
    pretend_gpus(RANK="5", WORLD_SIZE="8", LOCAL_RANK=str(local_rank), LOCAL_WORLD_SIZE="4")
    pretend_gpus(CUDA_DEVICE_ORDER="PCI_BUS_ID", SCICONFIG_DEVICES=devices or "")
    if mask:
        pretend_gpus(CUDA_VISIBLE_DEVICES=mask)
    sc.configure()
    assert os.environ["CUDA_VISIBLE_DEVICES"] == sc.to_environ()["CUDA_VISIBLE_DEVICES"] == gpu


RANK_TWO = {"RANK": "6", "WORLD_SIZE": "8", "LOCAL_RANK": "2", "LOCAL_WORLD_SIZE": "4"}


@pytest.mark.not_quick
@pytest.mark.parametrize("name", ["pytorch", "jax", "tensorflow", "paddle"])
@pytest.mark.parametrize(("engine", "mask"), [("auto", "1,3,4,5"), ("none", "4")])
def test_a_rank_keeps_the_local_indices_and_a_run_of_its_own_does_not(
    pretend_gpus, name, engine, mask
):
    require(name)
    pretend_gpus(RANK_TWO, DDE_BACKEND=name, SCICONFIG_PARALLEL_ENGINE=engine)
    assert sc.to_environ()["CUDA_VISIBLE_DEVICES"] == "2"
    sc.set_visible_devices("1,3,4,5")
    assert os.environ["CUDA_VISIBLE_DEVICES"] == mask
    assert sc.to_environ()["CUDA_VISIBLE_DEVICES"] == "4"


@pytest.mark.not_quick
@pytest.mark.parametrize(
    ("name", "variable", "growing"),
    [
        ("jax", "XLA_PYTHON_CLIENT_PREALLOCATE", "false"),
        ("tensorflow", "TF_FORCE_GPU_ALLOW_GROWTH", "true"),
    ],
)
@pytest.mark.parametrize(
    ("variables", "grows"),
    [
        ({"CUDA_VISIBLE_DEVICES": "1"}, True),
        ({"CUDA_VISIBLE_DEVICES": "1,2", "SCICONFIG_PARALLEL_ENGINE": "none"}, True),
        ({"CUDA_VISIBLE_DEVICES": "0,1,2,3"}, False),
        ({"CUDA_VISIBLE_DEVICES": "1", "SCICONFIG_GPU_MEMORY": "0.2"}, False),
        ({"CUDA_VISIBLE_DEVICES": "1", "SCICONFIG_GPU_PREALLOCATE": "true"}, False),
        (
            {
                "XLA_CLIENT_MEM_FRACTION": "0.2",
                "TF_FORCE_GPU_ALLOW_GROWTH": "false",
                "PRETEND_GPUS": "1",
            },
            False,
        ),
    ],
    ids=str,
)
def test_ranks_that_share_a_gpu_take_memory_as_needed(
    pretend_gpus, name, variable, growing, variables, grows
):
    require(name)
    pretend_gpus(RANK_TWO, DDE_BACKEND=name, CUDA_DEVICE_ORDER="PCI_BUS_ID", **variables)
    sc.set_num_threads(1)
    assert (os.environ.get(variable) == growing) == grows


@pytest.mark.not_quick
@pytest.mark.parametrize(
    ("variables", "own"),
    [
        ({"CUDA_VISIBLE_DEVICES": "MIG-a,MIG-b,MIG-aaaa-1111,MIG-d"}, "MIG-aaaa-1111"),
        ({"PRETEND_GPUS": "2", "PRETEND_MIG": "1"}, "MIG-1-0"),
    ],
    ids=["in the mask", "found by NVML"],
)
def test_a_rank_sees_its_mig_instance_alone_and_has_no_nccl(
    pretend_gpus, monkeypatch, variables, own
):
    from sciconfig.parallel import _torch

    require("pytorch")
    pretend_gpus(RANK_TWO, DDE_BACKEND="pytorch", **variables)
    sc.set_num_threads(1)
    assert os.environ["CUDA_VISIBLE_DEVICES"] == own
    monkeypatch.setattr(_torch.default_device, "device", "cuda:0")
    assert _torch._own_gpu() is None


# With no GPU, each framework is told of pretend ones, or its call is caught.
PICK = """
import json, os, sys, warnings
import sciconfig as sc
from support import refusal

warnings.filterwarnings("ignore", ".*CPU-only build")
name, got = sc.backend_name, []
if name == "pytorch":
    import torch
    torch.backends.cuda.is_built = torch.cuda.is_available = lambda: True
    torch.cuda.set_device = got.append
    torch.cuda.set_per_process_memory_fraction = lambda *cap: got.append(cap)
    torch.cuda.current_device = lambda: 2
    torch.cuda._queued_calls.clear()
elif name == "tensorflow":
    import tensorflow as tf
    from tensorflow.python.eager import context
    pretend = [context.PhysicalDevice(f"/physical_device:GPU:{i}", "GPU") for i in range(4)]
    tf.config.list_physical_devices()
    context.context()._physical_devices.extend(pretend)
    context.context()._visible_device_list.extend(pretend)
    context.context()._memory_growth_map.update(dict.fromkeys(pretend))
elif name == "paddle":
    import paddle
    paddle.get_device, paddle.set_device = lambda: "gpu:0", got.append
sc.configure(gpu_memory=None if name == "paddle" else "4GiB")
if name == "pytorch":
    from sciconfig.parallel._torch import _own_gpu
    for call, _ in torch.cuda._queued_calls:
        call()
    got += [str(sc.Device(*words).native()) for words in (["cuda"], ["cuda", 0])]
    got.append(_own_gpu().partition("/")[2])
elif name == "tensorflow":
    got = [gpu.name[-5:] for gpu in tf.config.get_visible_devices("GPU")]
    got += [bool(tf.config.get_logical_device_configuration(gpu)) for gpu in pretend]
    got.append(sc.Device("cuda").native().device_index)
    got.append("cuda:2" in refusal(sc.Device("cuda:0").native))
elif name == "jax":
    got = [sc.backend.jax.config.read("jax_cuda_visible_devices")]
    got.append(os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"])
print(json.dumps([got, os.environ["CUDA_VISIBLE_DEVICES"]]))
"""


@pytest.mark.slow_on(*TENSORFLOWS)
@pytest.mark.backends("pytorch", "jax", "tensorflow", "paddle")
def test_the_framework_is_pointed_at_the_ranks_gpu(with_gpus, backend):
    variables = {"CUDA_VISIBLE_DEVICES": "1,3,4,5", "CUDA_DEVICE_ORDER": "PCI_BUS_ID", **RANK_TWO}
    got, mask = with_gpus(PICK, DDE_BACKEND=backend, **variables)
    assert mask == "1,3,4,5"
    assert got == {
        "pytorch": ["cuda:2", [0.125, 2], "cuda:2", "cuda:0", "4"],
        "tensorflow": ["GPU:2", False, False, True, False, 0, True],
        "jax": ["2", "0.125"],
        "paddle": ["gpu:2"],
    }[backend]  # fmt: skip


@pytest.mark.slow
@pytest.mark.backends("pytorch")
def test_ranks_whose_mask_came_too_late_stay_on_gloo(sandbox, nvml_folder):
    code = """
        import warnings

        import torch

        import sciconfig as sc
        from sciconfig._backends.torch.controls import Devices

        torch.backends.cuda.is_built = torch.cuda.is_available = lambda: True
        torch.distributed.is_nccl_available = lambda: True
        Devices.too_late = lambda self, value: "CUDA has already started"
        with warnings.catch_warnings(record=True) as caught:
            sc.configure()
        assert "already started" in str(caught[0].message)
        assert sc.parallel.sum(1.0) == 2
    """
    variables = {"LD_LIBRARY_PATH": nvml_folder, "PRETEND_GPUS": 2, "CUDA_VISIBLE_DEVICES": None}
    launchers.python(sandbox, "torchrun", 2, code, DDE_BACKEND="pytorch", **variables)
