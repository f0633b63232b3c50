import os
import subprocess
import sys

import numpy as np
import pytest
from installed import require

import sciconfig as sc
from sciconfig._hardware import discovery

MASK = "CUDA_VISIBLE_DEVICES"
GIB = 2**30


def uuid(index):
    return f"GPU-{index}abc0000-1111-2222-3333-444455556666"


@pytest.mark.parametrize(
    ("value", "mask"),
    [
        *(
            (one, "1")
            for one in (1, "1", np.int64(1), "cuda:1", "CUDA:1 ", "1,", sc.Device("cuda:1"))
        ),
        *((one, "1") for one in (uuid(1), uuid(1).upper(), "GPU-1abc")),
        *((two, "0,2") for two in ("0,2", "0, 2", [0, 2], (0, "2"), "[0,2]", np.array([0, 2]))),
        ("2,0", "2,0"),
        ("0-3", "0,1,2,3"),
        ("0-1, 4", "0,1,4"),
        *((none, "") for none in ("cpu", "None", [], "[]", sc.Device())),
        *((first, "0") for first in ("gpu", "cuda", 0)),
        *((every, "0,1,2,3,4,5") for every in ("all", "auto")),
        ("auto:1", "3"),
        ("auto:3", "1,2,3"),
    ],
    ids=str,
)
def test_ids(pretend_gpus, value, mask):
    sc.set_visible_devices(value)
    assert os.environ[MASK] == mask
    assert os.environ.get("CUDA_DEVICE_ORDER") == ("PCI_BUS_ID" if mask else None)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        *((minus, "'cpu' for none, or 'all'") for minus in (-1, "-1", [-1])),
        ("0,0", r"repeats the id 0.*0 \(Pretend 0"),
        ("0-2,1", "repeats the id 1"),
        (f"1,{uuid(1)}", "one GPU twice"),
        (6, r"names GPU 6.*5 \(Pretend 5"),
        ("GPU-ffff", "does not exist"),
        ("auto:7", "more GPUs than exist.*Pretend 5"),
        ("auto:0", "no GPUs"),
        *((bad, "Choices: cpu") for bad in (True, 1.0, "3-1", "tpu", "0,,1", "cpu,0", "", -2)),
    ],
    ids=str,
)
def test_refusals_change_nothing(pretend_gpus, value, words):
    before = dict(os.environ)
    with pytest.raises(sc.ConfigError, match=words):
        sc.set_visible_devices(value)
    assert dict(os.environ) == before


@pytest.mark.parametrize("value", [0, "gpu", "all", "auto:1"])
def test_a_gpu_where_there_is_none(pretend_gpus, value):
    pretend_gpus(PRETEND_GPUS="0")
    with pytest.raises(sc.UnsupportedError, match="There is no GPU.*'auto'"):
        sc.set_visible_devices(value)
    sc.set_visible_devices("auto")
    assert (os.environ[MASK], sc.list_devices()) == ("", [])


@pytest.mark.parametrize(
    "inherited", ["4,5", " 4, 5", f"{uuid(4)},{uuid(5)}", "GPU-4abc,GPU-5", "MIG-aaaa-1111,MIG-b"]
)
def test_ids_count_within_the_inherited_mask_at_every_call(pretend_gpus, inherited):
    pretend_gpus({MASK: inherited})
    first, second = map(str.strip, inherited.split(","))
    for value, mask in [(1, second), (0, first), ("cpu", ""), ("1,0", f"{second},{first}")]:
        sc.set_visible_devices(value)
        assert os.environ[MASK] == mask
    with pytest.raises(sc.UnsupportedError, match=f"names GPU 2.*under {MASK}="):
        sc.set_visible_devices(2)
    sc.set_visible_devices(None)
    assert os.environ[MASK] == inherited and "CUDA_DEVICE_ORDER" not in os.environ


@pytest.mark.parametrize(
    ("inherited", "names"), [("", []), ("-1", []), ("2,9,1", [2]), ("1,1", []), ("3,0", [3, 0])]
)
def test_a_mask_is_read_as_the_driver_reads_it(pretend_gpus, inherited, names):
    pretend_gpus({MASK: inherited})
    assert [device.name for device in sc.list_devices()] == [f"Pretend {n}" for n in names]


def test_a_mask_changed_behind_our_back_shows_and_is_set_again(pretend_gpus):
    with pytest.warns(sc.ConfigWarning, match="CPU-only"):
        sc.configure(devices=1, autodiff="forward")
    os.environ[MASK] = "1,2"
    assert sc.describe()["settings"]["devices"]["effective"] == "1,2"
    sc.set_default_autodiff("reverse")
    assert os.environ[MASK] == "1,2"
    sc.set_visible_devices(1)
    assert os.environ[MASK] == "2"


def test_a_librarys_default_yields_to_a_mask_that_the_program_sets_later(pretend_gpus):
    sc.set_defaults(devices="auto")
    os.environ[MASK] = "3"
    assert [device["name"] for device in sc.describe()["devices"]] == ["Pretend 3"]


@pytest.mark.filterwarnings("ignore:.*CPU-only")
@pytest.mark.parametrize(("devices", "mask"), [("1", "1"), ("cpu", "")])
def test_a_parent_may_take_on_the_childs_variables_before_it_loads(pretend_gpus, devices, mask):
    pretend_gpus(SCICONFIG_DEVICES=devices)
    os.environ.update(sc.to_environ())
    assert (sc.describe()["settings"]["devices"]["value"], os.environ[MASK]) == (devices, mask)


def test_a_mig_instance_needs_no_mask(pretend_gpus):
    sc.set_visible_devices("MIG-aaaa-1111")
    assert [device.total_memory for device in sc.list_devices()] == [4 * GIB]
    with pytest.raises(sc.UnsupportedError, match="does not exist"):
        sc.set_visible_devices("MIG-bbbb")


def test_unlike_gpus_in_cudas_own_order_warn(pretend_gpus):
    pretend_gpus({MASK: "0,1"})
    with pytest.warns(sc.ConfigWarning, match="CUDA_DEVICE_ORDER=PCI_BUS_ID"):
        sc.set_visible_devices("auto:1")


@pytest.mark.not_quick
def test_jax_kept_on_the_cpu_allows_auto_and_refuses_an_id(pretend_gpus):
    require("jax")
    pretend_gpus(DDE_BACKEND="jax", JAX_PLATFORMS="cpu")
    sc.set_visible_devices("auto")
    with pytest.raises(sc.UnsupportedError, match="JAX_PLATFORMS"):
        sc.set_visible_devices(0)


def test_list_devices(pretend_gpus):
    sc.set_visible_devices("5,1")
    facts = [(str(d), d.name, d.uuid, d.free_memory, d.total_memory) for d in sc.list_devices()]
    assert facts == [
        ("cuda:0", "Pretend 5", uuid(5), 3 * GIB, 32 * GIB),
        ("cuda:1", "Pretend 1", uuid(1), 12 * GIB, 16 * GIB),
    ]


def test_a_driver_without_nvidia_ml_py_says_what_to_install(pretend_gpus, monkeypatch):
    monkeypatch.setitem(sys.modules, "pynvml", None)
    for use in (sc.list_devices, lambda: sc.set_visible_devices("auto")):
        with pytest.raises(sc.BackendUnavailableError, match="pip install nvidia-ml-py"):
            use()
    sc.set_visible_devices("cpu")
    assert os.environ[MASK] == "" and sc.describe()["devices"] is None


def test_rocm(pretend_gpus, monkeypatch):
    pretend_gpus(PRETEND_GPUS="0", ROCR_VISIBLE_DEVICES="1,2,3", HIP_VISIBLE_DEVICES="2,0")
    monkeypatch.setattr(discovery, "SYSFS", discovery.Path("sys").absolute())
    for node in range(5):  # Node 0 is the CPU.
        folder = discovery.SYSFS / f"kfd/kfd/topology/nodes/{node}"
        device = discovery.SYSFS / f"drm/renderD{node}/device"
        folder.mkdir(parents=True)
        device.mkdir(parents=True)
        facts = f"simd_count {node and 416}\ndrm_render_minor {node}\nunique_id {node}\n"
        (folder / "properties").write_text(facts)
        (device / "product_name").write_text(f"GPU {node - 1}\n")
        (device / "mem_info_vram_total").write_text(str(64 * GIB))
        (device / "mem_info_vram_used").write_text(str(node * GIB))
    assert [(d.name, d.free_memory) for d in sc.list_devices()] == [
        ("GPU 3", 60 * GIB),
        ("GPU 1", 62 * GIB),
    ]
    sc.set_visible_devices(1)
    assert [os.environ[f"{name}_VISIBLE_DEVICES"] for name in ("ROCR", "HIP", "CUDA")] == [
        "1,2,3",
        "0",
        "0",
    ]
    with pytest.raises(sc.UnsupportedError, match="ROCR_VISIBLE_DEVICES"):
        sc.set_visible_devices(2)
    sc.set_visible_devices("cpu")
    assert sc.list_devices() == []


@pytest.mark.filterwarnings("ignore:.*CPU-only")
def test_a_child_gets_the_mask_and_not_our_ids(pretend_gpus, fresh, with_gpus):
    fresh.write("sciconfig.toml", 'devices = 2\ngpu_memory = "0:512,2:1024"')
    pretend_gpus({MASK: "3,4,5"}, CUDA_DEVICE_ORDER="PCI_BUS_ID")
    code = """
    import json, os, sciconfig as sc
    memory = sc.describe()["settings"]["gpu_memory"]["value"]
    print(json.dumps([[device.name for device in sc.list_devices()], memory]))
    """
    assert with_gpus(code, **sc.to_environ()) == [["Pretend 5"], "0:1024MiB"]


def test_cuda_started_by_anyone_ends_the_choice(with_gpus, sandbox):
    source = "int up; int cuInit(int f) { return up = 1, 0; }"
    source += "int cuDeviceGetCount(int *n) { return up ? 0 : 3; }"
    build = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", "libcuda.so.1"]
    subprocess.run([*build, sandbox.write("cuda.c", source)], cwd=sandbox.cwd, check=True)
    code = """
    import ctypes, json, sciconfig as sc
    from support import refusal
    driver = ctypes.CDLL("./libcuda.so.1")
    sc.list_devices()
    sc.set_visible_devices("auto:1")
    driver.cuInit(0)
    print(json.dumps([refusal(sc.set_visible_devices, value) for value in ("auto:1", 3, 0)]))
    """
    same, equal, other = with_gpus(code, DDE_BACKEND="numpy")
    assert (same, equal) == (None, None)
    assert other.startswith("TooLateError") and "CUDA has already started" in other


def test_a_device_converts_to_the_frameworks_own(bkd, backend):
    cpu = sc.Device("cpu").native()
    if backend == "pytorch":
        assert bkd.torch.ones(1, device=cpu).device.type == "cpu"
        assert sc.Device("cuda", 1).native() == bkd.torch.device("cuda:1")
    elif backend == "jax":
        assert bkd.jax.device_put(np.ones(1), cpu).devices() == {bkd.jax.devices("cpu")[0]}
    elif backend == "paddle":
        assert bkd.paddle.to_tensor([1.0], place=cpu).place.is_cpu_place()
    elif backend == "numpy":
        assert cpu == "cpu"
    else:
        with bkd.tf.device(cpu):
            assert bkd.tf.identity([1.0]).device.endswith("CPU:0")


def names(devices):
    return " ".join(map(str, devices))


@pytest.mark.parametrize(
    ("specs", "expected"),
    [
        ((None, "cpu", 0, "0", "[]"), "cpu"),
        (("cuda", 1, "1", "0,", "auto:1"), "cuda:0"),
        ((2, "2", [0, 1], "0, 1", "auto:2"), "cuda:0 cuda:1"),
        (([2, 0], "2,0"), "cuda:2 cuda:0"),
        ((-1, "-1", "auto"), "cuda:0 cuda:1 cuda:2"),
    ],
)
def test_lightnings_grammar(pretend_gpus, specs, expected):
    pretend_gpus(PRETEND_GPUS="3")
    before = dict(os.environ)
    for spec in specs:
        assert names(sc.coerce_devices(spec)) == names(sc.coerce_devices(spec, 3)) == expected
        for accelerator in ("gpu", "CUDA", "auto"):
            assert names(sc.coerce_accelerator_devices(accelerator, spec, 3)) == expected
    assert dict(os.environ) == before


@pytest.mark.parametrize(
    "spec", [True, False, [0, 0], "1,1", 4, [3], "auto:4", "tpu", 1.0, -2, [True]]
)
def test_lightnings_grammar_refuses(spec):
    with pytest.raises(sc.ConfigError, match=r"devices = .* \(from coerce_devices\(\)\)"):
        sc.coerce_devices(spec, available=3)


def test_lightnings_grammar_without_a_gpu():
    assert names(sc.coerce_devices("auto", 0)) == "cpu"
    for spec in (-1, "cuda", 1):
        with pytest.raises(sc.UnsupportedError, match="there are 0 GPUs"):
            sc.coerce_devices(spec, 0)
    pairs = [("cpu", 2), ("cpu", "auto"), ("auto", "auto"), ("auto", 2)]
    found = [names(sc.coerce_accelerator_devices(*pair, available=0)) for pair in pairs]
    assert found == ["cpu cpu", "cpu", "cpu", "cpu cpu"]
    for pair in [("tpu", 1), ("mps", "auto"), ("cpu", [0]), ("cpu", 0), ("cpu", True), ("gpu", 1)]:
        with pytest.raises(sc.ConfigError):
            sc.coerce_accelerator_devices(*pair, available=0)
