"""``sciconfig.record`` in this process, on each backend."""

import dataclasses

import numpy as np
import pytest

import sciconfig as sc
from sciconfig._api import results


@pytest.fixture
def kept(monkeypatch):
    monkeypatch.setattr(results, "kept", {})
    return results.kept


def test_tensors_are_copied_to_the_host(bkd, kept):
    with sc.override(default_float="float64"):
        x = bkd.as_real([0.1, 0.2])
        sc.record(x=x * x, variable=bkd.Variable(2.0), pair=[x, x], coarse=bkd.cast(x, bkd.float32))
        sc.record(x=bkd.reduce_sum(x))
    assert [value.array.tolist() for value in kept["x"]] == [[0.1 * 0.1, 0.2 * 0.2], 0.1 + 0.2]
    assert kept["variable"][0].array == 2 and kept["pair"][0].array.shape == (2, 2)
    assert (kept["x"][0].precision, kept["coarse"][0].precision) == ("float64", "float32")
    if bkd.bfloat16 is not None:
        sc.record(short=bkd.cast(bkd.as_real([1.5, -3.0]), bkd.bfloat16))
        ((array, precision),) = kept["short"]
        assert (array.tolist(), array.dtype, precision) == ([1.5, -3.0], np.float32, "bfloat16")


@pytest.mark.backends("pytorch")
def test_sparse_and_conjugate_tensors_need_no_loaded_backend(bkd, kept, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(results.runtime, "loaded", None)
        sc.record(a=bkd.lib.eye(1).to_sparse(), b=bkd.lib.tensor([1j]).conj())
    assert (kept["a"][0].array.item(), kept["b"][0].array.item()) == (1, -1j)


@pytest.mark.backends("pytorch", "jax", "tensorflow", "paddle")
def test_tensors_of_a_framework_that_is_not_loaded(bkd, kept, monkeypatch):
    values = {"a": bkd.Variable([1.5]), "b": bkd.cast(bkd.as_real([1.5]), bkd.bfloat16)}
    monkeypatch.setattr(results.runtime, "loaded", None)
    sc.record(**values)
    assert kept["a"][0].array.tolist() == kept["b"][0].array.tolist() == [1.5]


@pytest.mark.parametrize("is_recording", [False, True])
def test_it_is_refused_inside_jit_whether_or_not_anybody_records(bkd, monkeypatch, is_recording):
    monkeypatch.setattr(results, "kept", {} if is_recording else None)
    with pytest.raises(sc.ConfigError, match=r"record\(\) is not allowed inside jit"):
        sc.jit(lambda x: sc.record(x=x) or x)(bkd.as_real([1.0]))


@pytest.mark.backends("jax")
def test_a_value_that_is_not_known_yet(bkd, kept):
    with pytest.raises(sc.InvalidValueError, match="outside any compiled function"):
        bkd.jax.jit(lambda x: sc.record(x=x))(1.0)


def test_it_touches_nothing_when_nobody_records(sandbox):
    code = "import sys, sciconfig; sciconfig.record(a=object()); print(int('numpy' in sys.modules))"
    assert sandbox.json(code) == 0


def test_later_changes_do_not_reach_a_recorded_array(kept):
    array = np.zeros(2)
    sc.record(array=array, count=np.arange(2))
    array += 1
    assert kept["array"][0].array.tolist() == [0, 0]
    assert kept["count"][0].precision == "exact"


@pytest.mark.parametrize("value", ["text", None, object(), [1, "a"], 2**64, {"a": b""}])
def test_other_values_are_refused_and_nothing_is_kept(kept, value):
    with pytest.raises(sc.InvalidValueError, match=r"record\(bad.*is not a number"):
        sc.record(good=1, bad=value)
    assert kept == {}


def test_a_mask_and_a_cycle_are_refused(kept):
    ring = []
    ring.append(ring)
    for value, words in [([np.ma.array([1, 2], mask=[0, 1])], "masked array"), (ring, "itself")]:
        with pytest.raises(sc.InvalidValueError, match=words):
            sc.record(bad=value)
    assert kept == {}


def test_a_dataclass_gives_a_name_to_each_field(kept):
    sc.record(fit=dataclasses.make_dataclass("Fit", ["rate", "w"])(0.5, {"b": np.ones(2)}))
    assert list(kept) == ["fit.rate", "fit.w['b']"]
