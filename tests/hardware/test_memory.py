import os

import pytest
from installed import require
from support import TENSORFLOWS

import sciconfig as sc


@pytest.mark.parametrize(
    ("value", "meaning"),
    [
        (0.5, 0.5),
        (" 0.25", 0.25),
        (1, 1.0),
        ("40%", 0.4),
        ("4GiB", "4096MiB"),
        ("1.5 gib", "1536MiB"),
        ("512 MB", "512000000B"),
        ("0:1024, 1:2048", "0:1024MiB,1:2048MiB"),
        ("0: 1024", "0:1024MiB"),
        ({1: "2GiB", "0": 1024}, "0:1024MiB,1:2048MiB"),
    ],
    ids=str,
)
def test_the_grammar(pretend_gpus, value, meaning):
    pretend_gpus(CUDA_DEVICE_ORDER="PCI_BUS_ID")
    sc.set_gpu_memory(value)
    assert sc.describe()["settings"]["gpu_memory"]["value"] == meaning


@pytest.mark.parametrize(
    ("value", "words"),
    [
        *((bad, "not a positive") for bad in (float("nan"), "nan", 0, -0.5, "-1GiB", "0:-5", True)),
        *((bare, "needs a unit") for bare in (4096, "2", 1.01, float("inf"))),
        ("0:1024,0:2048", "repeats the id 0"),
        ("4 parsecs", "unknown unit"),
        ("0:0.5", "under 1 MiB"),
        ("0:1024,2048", "GPU id before each size"),
        ("17GiB", "more than the 16384 MiB of GPU 0"),
        ("6:1024", "names GPU 6"),
    ],
    ids=str,
)
def test_refusals(pretend_gpus, value, words):
    with pytest.raises(sc.ConfigError, match=f"gpu_memory = .*{words}"):
        sc.set_gpu_memory(value)


def test_a_cap_must_reach_a_chosen_gpu(pretend_gpus):
    sc.set_visible_devices(1)
    with pytest.raises(sc.UnsupportedError, match="none of the chosen GPUs, whose ids are 1"):
        sc.set_gpu_memory({0: 1024})


@pytest.mark.not_quick
def test_our_own_earlier_mask_does_not_hide_a_refusal(pretend_gpus):
    require("jax")
    pretend_gpus(DDE_BACKEND="jax")
    sc.set_visible_devices("cpu")
    with pytest.raises(sc.UnsupportedError, match="one fraction"):
        sc.configure(devices=None, gpu_memory="0:1024,1:2048")


def test_with_no_gpu_it_warns_and_carries_on(pretend_gpus):
    pretend_gpus(PRETEND_GPUS="0")
    with pytest.warns(sc.ConfigWarning, match="has no effect: this process has no GPU"):
        sc.set_gpu_memory("0:1024, 1:2048", preallocate=True)
    assert sc.default_float() == "float32"


@pytest.mark.not_quick
@pytest.mark.parametrize(
    ("name", "limit", "preallocate", "words"),
    [
        ("jax", "0:1024,1:2048", None, "JAX takes one fraction"),
        ("jax", "4GiB", None, "JAX takes one fraction"),
        ("paddle", 0.5, None, "Paddle takes one size"),
        ("pytorch", 0.5, True, "gpu_preallocate = True"),
    ],
)
def test_what_a_framework_cannot_express_is_refused(pretend_gpus, name, limit, preallocate, words):
    require(name)
    pretend_gpus(DDE_BACKEND=name)
    before = dict(os.environ)
    with pytest.raises(sc.UnsupportedError, match=words):
        sc.set_gpu_memory(limit, preallocate)
    assert dict(os.environ) == before


def test_rasas_variables_count_only_on_tensorflow(fresh):
    from sciconfig._runtime.state import runtime

    os.environ.update(
        TF_GPU_MEMORY_ALLOC="0:1024, 1:2048",
        TF_INTRA_OP_PARALLELISM_THREADS="3",
        TF_INTER_OP_PARALLELISM_THREADS="2",
        SCICONFIG_INTER_OP_THREADS="1",
    )
    rasa = {"gpu_memory": "0:1024MiB,1:2048MiB", "intra_op_threads": 3}
    for name in ("jax", "pytorch", *TENSORFLOWS):
        os.environ["DDE_BACKEND"] = name
        found = {key: entry.value for key, entry in runtime.entries().items()}
        assert found == {
            "backend": name,
            "inter_op_threads": 1,
            **(rasa if name in TENSORFLOWS else {}),
        }


# With no GPU, PyTorch's call for the cap is caught, and TensorFlow is told of two pretend ones.
RECEIVE = """
import json, os, sys, warnings
import sciconfig as sc
from support import refusal

name, got = sc.backend_name, {}
sc.set_visible_devices("5,4")
sc.set_gpu_memory("8GiB", preallocate=False)
if name == "pytorch":
    import sciconfig._backends.torch.controls as controls
    controls._is_gpu_build = lambda: True
    import torch
    current = [0]  # As in the versions where setting a cap makes that GPU the current one.
    torch.cuda.current_device, torch.cuda.set_device = lambda: current[-1], current.append
    torch.cuda.set_per_process_memory_fraction = lambda fraction, gpu: (
        got.update({gpu: fraction}), current.append(gpu)
    )
    torch.cuda._queued_calls[-1][0]()
    assert current == [0, 0, 1, 0]
    got["placed"] = refusal(sc.backend.ones, [1])
    torch.cuda.is_initialized = lambda: True
elif name.startswith("tensorflow"):
    import sciconfig._backends.tensorflow.controls as controls
    controls._is_gpu_build = lambda: False
    pretend = []
    def gpus():
        from tensorflow.python.eager import context
        if not pretend:
            pretend.extend(context.PhysicalDevice(f"/physical_device:GPU:{i}", "GPU") for i in "01")
            context.context().list_physical_devices()
            context.context()._physical_devices.extend(pretend)
        return pretend
    controls.gpus = gpus
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    sc.configure()
if name == "jax":
    from jaxlib.xla_client import generate_pjrt_gpu_plugin_options
    options = generate_pjrt_gpu_plugin_options()
    got = {key: options[key] for key in ("memory_fraction", "preallocate")}
elif name == "paddle":
    got = sc.backend.paddle.get_flags(["FLAGS_gpu_memory_limit_mb", "FLAGS_allocator_strategy"])
elif name != "pytorch":
    from tensorflow.python.eager.context import context
    for index, gpu in enumerate(pretend):
        got[index] = sc.backend.tf.config.get_logical_device_configuration(gpu)[0].memory_limit
        context()._physical_devices.remove(gpu)
    got["growth"] = os.environ["TF_FORCE_GPU_ALLOW_GROWTH"]
if name != "pytorch":
    sc.backend.to_numpy(sc.backend.ones([2]) + 1)
late = [refusal(sc.set_visible_devices, 0), refusal(sc.set_gpu_memory, "4GiB")]
again = [refusal(sc.set_visible_devices, [5, 4]), refusal(sc.set_gpu_memory, "8192MiB", False)]
reported = any("CPU-only build" in str(warning.message) for warning in caught)
print(json.dumps([got, os.environ["CUDA_VISIBLE_DEVICES"], late, again, reported]))
"""


@pytest.mark.slow_on(*TENSORFLOWS)
@pytest.mark.backends("pytorch", "jax", *TENSORFLOWS, "paddle")
def test_what_each_framework_receives_and_its_deadline(with_gpus, backend):
    got, mask, late, again, reported = with_gpus(
        RECEIVE, DDE_BACKEND=backend, XLA_CLIENT_MEM_FRACTION=0.9
    )
    if backend == "pytorch":
        assert "CUDA" in got.pop("placed")
    assert got == {
        "pytorch": {"0": 0.25, "1": 0.25},
        "jax": {"memory_fraction": 0.25, "preallocate": False},
        "paddle": {"FLAGS_gpu_memory_limit_mb": 8192, "FLAGS_allocator_strategy": "auto_growth"},
    }.get(backend, {"0": 8192, "1": 8192, "growth": "true"})
    assert (mask, again, reported) == ("5,4", [None, None], backend != "pytorch")
    assert [error.split(":")[0] for error in late] == ["TooLateError"] * 2
    assert backend != "paddle" or "started by the load for its first use at" in late[0]
