"""Checks of how tensors are made, converted and inspected."""

from __future__ import annotations

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import backend as bkd
from sciconfig._backends.contract.primitives import DTYPES
from sciconfig.testing.tools import Checks, dtype, same

_each_float = pytest.mark.parametrize("name", ["float32", "float64"])


class TensorChecks(Checks):
    def test_dtypes(self) -> None:
        for name in DTYPES:
            own = bkd.data_type_dict[name]
            assert getattr(bkd, name) is own
            assert bkd.reverse_data_type_dict[own] == name
            for given in (name, own, np.dtype(name), np.dtype(name).type):
                assert dtype(bkd.as_tensor([1, 0], given)) == name
            x = bkd.from_numpy(np.array([1, 0], name))
            assert bkd.to_numpy(x).dtype == name
            assert dtype(bkd.cast(bkd.ones(2), x.dtype)) == dtype(bkd.zeros(2, x.dtype)) == name

    def test_bfloat16_reads_as_float32(self) -> None:
        if bkd.bfloat16 is None:
            with pytest.raises(sc.UnsupportedError, match="bfloat16"):
                bkd.as_tensor(1.5, "bfloat16")
        else:
            values = bkd.to_numpy(bkd.as_tensor([1.5, -3.0], bkd.bfloat16))
            assert (values.dtype, values.tolist()) == (np.float32, [1.5, -3.0])

    @_each_float
    def test_python_floats_take_the_default_float(self, name: str) -> None:
        tenth = np.dtype(name).type(0.1)
        with sc.override(default_float=name):
            for found, wanted in [
                (bkd.as_tensor(0.1), tenth),
                (bkd.as_tensor([[0.1, 1]]), [[tenth, 1]]),
                (bkd.as_real(np.array([0.1])), [tenth]),
                (bkd.as_real([1, 2]), [1, 2]),
                (bkd.as_real(bkd.as_tensor([True])), [1]),
                (bkd.cast(0.1, name), tenth),
                (bkd.Variable(0.1), tenth),
                (bkd.Variable(1), 1),
                (bkd.zeros(2), [0, 0]),
                (bkd.zeros(()), 0),
                (bkd.ones([1, 2]), [[1, 1]]),
                (bkd.eye(2), np.eye(2)),
                (bkd.eye(2, 3, 1), np.eye(2, 3, 1)),
                (bkd.zeros_like([0.5]), [0]),
                (bkd.ones_like(0.5), 1),
                (bkd.abs(-0.1), tenth),
                (bkd.exp(0), 1),
                (bkd.maximum(0, 0.1), tenth),
                (bkd.where([True, False], 0.1, 2), [tenth, 2]),
                (bkd.stack([0.1, 1], 0), [tenth, 1]),
            ]:
                assert bkd.is_tensor(found)
                assert dtype(found) == name
                same(found, wanted, 0)

    def test_arrays_keep_their_dtype(self) -> None:
        single = np.array([0.5, 2.0], "float32")
        for found in (bkd.as_tensor(single), bkd.as_tensor([single]), bkd.Variable(single)):
            assert dtype(found) == "float32"
        assert dtype(bkd.sin(single)) == dtype(bkd.maximum(single, 0.1)) == "float32"
        assert dtype(bkd.as_tensor([1, 2])) == "int64"

    def test_a_tensor_decides_the_float_type(self) -> None:
        single, double = bkd.ones((2, 2), "float32"), np.full((2, 2), 0.1)
        beside_array = "float64" if bkd.is_tensor(double) else "float32"
        for op in (bkd.maximum, bkd.minimum, bkd.pow, bkd.atan2, bkd.matmul):
            assert dtype(op(single, double)) == dtype(op(double, single)) == beside_array
            assert dtype(op(single, bkd.as_tensor(double))) == "float64"
        assert dtype(bkd.concat([double, single], 0)) == beside_array
        assert dtype(bkd.where(double > 0, 0.1, single)) == dtype(bkd.pow(single, 0.5)) == "float32"
        with sc.override(default_float="float32"):
            assert dtype(bkd.maximum(bkd.ones(2), 1)) == "float32"

    def test_awkward_arrays(self) -> None:
        x = np.arange(6.0).reshape(2, 3)
        for array in (
            x[::-1],
            x.T,
            x[:, ::2],
            np.broadcast_to(x[0], (2, 3)),
            x.astype(">f8"),
            x[:0],
        ):
            same(bkd.from_numpy(array), array, 0)
            same(sc.jit(lambda x: x * 2)(array), array * 2, 0)

    def test_lists_of_tensors_keep_their_gradients(self) -> None:
        same(sc.grad(lambda x: bkd.reduce_sum(bkd.as_tensor([[x, 1.0], [x * x, x]])))(3.0), 8)

    def test_inspection(self) -> None:
        for x in (bkd.zeros((2, 3)), bkd.Variable(np.zeros((2, 3))), np.zeros((2, 3))):
            assert (bkd.shape(x), bkd.size(x), bkd.ndim(x)) == ([2, 3], 6, 2)
            assert {type(n) for n in (*bkd.shape(x), bkd.size(x))} == {int}
            assert type(bkd.to_numpy(x)) is np.ndarray
        assert (bkd.shape(1.5), bkd.size(1.5), bkd.ndim([1.5])) == ([], 1, 1)
        assert not any(map(bkd.is_tensor, (1.5, [1.5], None, "x")))
        assert isinstance(bkd.is_gpu_available(), bool)

    def test_a_variable_is_a_copy_and_an_operand(self) -> None:
        start = np.array([1.0, 2.0])
        v = bkd.Variable(start)
        start[:] = 0
        same(v, [1, 2])
        same(bkd.maximum(v, 1.5) + 2 * v - v[0] + bkd.ones(2) * v / v, [3.5, 6])
        same(bkd.concat([v, bkd.square(v)], 0), [1, 2, 1, 4])
        same(sc.jit(lambda v: v * v)(v), [1, 4])
        same(sc.grad(lambda v: bkd.reduce_sum(v * v))(v), [2, 4])

    def test_cast_and_stop_gradient(self) -> None:
        x = bkd.as_real(1.5)
        through = sc.grad(lambda x: bkd.square(bkd.cast(x, "float32")))(x)
        assert dtype(through) == "float64"
        same(through, 3)
        same(sc.jvp(lambda x: bkd.cast(x, "float32"), x, 2.0)[1], 2)
        same(sc.grad(lambda x: x * bkd.as_real(bkd.cast(x, "int32")))(x), 1)
        same(sc.grad(lambda x: x * bkd.stop_gradient(x))(x), 1.5)
        same(sc.grad(sc.grad(lambda x: x * bkd.stop_gradient(x * x)))(x), 0)
        same(sc.jvp(bkd.stop_gradient, x, 1.0)[1], 0)
