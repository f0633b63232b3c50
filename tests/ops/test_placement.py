"""A result lives where its operands live, on devices that need no GPU."""

import re
import sys
from contextlib import nullcontext

import numpy as np
import pytest
from support import ROOT

import sciconfig as sc
from sciconfig import xp
from sciconfig.testing import PlacementChecks

NEEDS_VALUES = (
    r"derivatives.*(sparse|(svd|svdvals|eigh|eigvalsh)-complex)"
    r"|transform.*\[(scan with|cond|while_loop|callback)"
)


@pytest.fixture
def no_mixing(bkd, request):
    """``meta`` lets itself be mixed with the CPU in many ops, where a GPU raises."""
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_flatten

    torch = bkd.torch

    class NoMixing(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            tensors = [x for x in tree_flatten((args, kwargs))[0] if torch.is_tensor(x)]
            is_lenient = torch.Tag.pointwise in function.tags  # There a GPU takes a CPU's scalar.
            places = {x.device for x in tensors if x.ndim or x.is_meta or not is_lenient}
            assert len(places) < 2, f"{function} mixes {places}"
            return function(*args, **(kwargs or {}))

    # Under any dispatch mode, PyTorch's second derivative of these takes another way, and fails.
    is_exempt = re.search(r"derivatives.*eig(vals)?h-complex", request.node.name)
    with nullcontext() if is_exempt else NoMixing():
        yield


@pytest.mark.backends("pytorch")
class TestBesideAnotherDefault(PlacementChecks):
    """Here the operands have values, and a stray constant has none."""

    @pytest.fixture
    def device(self, bkd, no_mixing, monkeypatch):
        monkeypatch.setattr("sciconfig._backends.torch.default_device.device", "meta")
        return bkd.torch.device("cpu")

    def moved(self, array, device):
        return sc.backend.torch.as_tensor(array.copy())


@pytest.mark.backends("pytorch")
class TestOnMeta(PlacementChecks):
    """Here a constant that stays on the host shows."""

    @pytest.fixture
    def device(self, bkd, no_mixing, request):
        if re.search(NEEDS_VALUES, request.node.name):
            pytest.skip("it reads values, and meta has none")
        return bkd.torch.device("meta")


@pytest.mark.backends("pytorch")
def test_scalars_and_indices_on_the_cpu_leave_an_array_on_the_default_device(bkd, monkeypatch):
    monkeypatch.setattr("sciconfig._backends.torch.default_device.device", "meta")
    ring = []
    ring.append(ring)
    rate, picks = bkd.torch.tensor(0.1), bkd.torch.arange(2)
    derivative = sc.grad(lambda w, rate, picks, ring: w[picks].sum() * rate)
    assert derivative(np.ones(3), rate, picks, ring).is_meta


def test_devices_are_named_as_a_tensor_names_its_own(bkd, backend):
    default = xp.__array_namespace_info__().default_device()
    placed = xp.asarray([1.0], device=default)
    assert placed.device == default and bkd.to_numpy(placed + 1) == 2
    if backend != "tensorflow.compat.v1":  # A graph's other nodes are placed when it runs.
        assert xp.ones(2).device == default


@pytest.mark.slow
@pytest.mark.backends("jax", "tensorflow")
def test_on_a_second_cpu(sandbox, backend):
    """It takes a process of its own, since the devices are counted when the framework starts."""
    checks = ROOT / "tests/ops/second_cpu.py"
    done = sandbox.run(sys.executable, "-m", "pytest", "-q", checks, DDE_BACKEND=backend)
    assert " passed" in done.stdout and " skipped" not in done.stdout
