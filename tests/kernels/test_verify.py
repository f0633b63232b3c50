"""What ``kernels = "verify"`` lets through, and what it says when it does not."""

from dataclasses import dataclass

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import backend as ops
from sciconfig.kernels import KernelMismatchError, accelerate, cache_info, register

pytestmark = [pytest.mark.filterwarnings("error::UserWarning"), pytest.mark.usefixtures("verify")]

X = np.array([1.0, -2.0, 3.0])


def pair(plain, kernel):
    plain.__name__ = "f"
    register("f", lambda *shape: kernel)
    return accelerate()(plain)


def test_both_run_only_at_the_first_call_of_a_key(bkd):
    runs = []
    f = pair(lambda x: runs.append("plain") or x * x, lambda x: runs.append("kernel") or x**2)
    for size, wanted in [(3, {"plain", "kernel"}), (3, {"kernel"}), (2, {"plain", "kernel"})]:
        runs.clear()
        assert bkd.to_numpy(f(bkd.as_real(X[:size]))).tolist() == [1, 4, 9][:size]
        assert set(runs) == wanted


def test_a_wrong_value_raises_at_every_call(bkd):
    f = pair(lambda x: x * 2, lambda x: x * 2 + 0.25)
    for _ in range(2):
        with pytest.raises(KernelMismatchError, match=r"for f at shape \(\(3,\),\) .* up to 0.25"):
            f(bkd.as_real(X))


def test_a_wrong_gradient_raises_also_under_grad(bkd):
    f = pair(lambda x, y: x * y, lambda x, y: x * bkd.stop_gradient(y))
    x = bkd.as_real(X)
    for call in (lambda: f(x, y=x), lambda: sc.grad(lambda x: bkd.reduce_sum(f(x, x)))(x)):
        with pytest.raises(KernelMismatchError, match="in the gradient by y by up to"):
            call()


def test_the_tolerance_is_that_of_the_dtype(bkd):
    f = pair(lambda x: x * 3, lambda x: x * 3.000003)
    f(bkd.as_real(X))
    with sc.override(default_float="float64"), pytest.raises(KernelMismatchError, match="1e-10"):
        f(bkd.as_real(X))


def test_inside_a_trace_the_plain_function_runs_until_the_key_is_verified(bkd):
    runs = []
    f = pair(
        lambda x, k: runs.append("plain") or x * k, lambda x, k: runs.append("kernel") or k * x
    )

    def traced():
        runs.clear()
        assert bkd.to_numpy(sc.jit(lambda x, k: f(x, k))(x, 2.0)).tolist() == [2, -4, 6]
        return set(runs)

    x = bkd.as_real(X)
    has_values = bkd.backend_name in ("numpy", "pytorch", "paddle")
    assert traced() == ({"plain", "kernel"} if has_values else {"plain"})
    assert cache_info("f").fallbacks == (not has_values)
    f(x, 0.5)
    assert traced() == {"kernel"}
    assert cache_info("f").misses == 1


def test_verifying_under_grad_and_on_constants_inside_jit_leaves_the_answer(bkd):
    f = pair(lambda x: x * x, lambda x: bkd.square(x))
    x, constant = bkd.as_real(X), bkd.as_real(X[:2])
    assert bkd.to_numpy(sc.grad(lambda x: bkd.reduce_sum(f(x)))(x)).tolist() == [2, -4, 6]
    assert bkd.to_numpy(sc.jit(lambda k: k * f(constant))(2.0)).tolist() == [2, 8]
    assert cache_info("f") == (0, 2, 0, 0)


def test_a_function_may_close_over_a_traced_value(bkd):
    x = bkd.as_real(X)

    def total(k):
        return bkd.reduce_sum(pair(lambda x: x * k, lambda x: k * x)(x))

    assert bkd.to_numpy(sc.jit(total)(2.0)) == 4
    assert bkd.to_numpy(sc.grad(total)(2.0)) == 2


@pytest.mark.parametrize(
    ("plain", "kernel", "words"),
    [
        (lambda x: x, lambda x: x[None], r"the shape \(1, 3\), not \(3,\)"),
        (lambda x: x, lambda x: ops.cast(x, "float32"), "as float32, not float64"),
        (lambda x: (x, x), lambda x: x, "differs in structure"),
        (lambda x: x, lambda x: (x, x), "for the result"),
        (lambda x: (x, "mean"), lambda x: (x, "sum"), "gives 'sum' for result 1"),
        (lambda x: (x, 1.5), lambda x: (x, 2.5), "in result 1 by up to 1,"),
        (lambda x: x > 0, lambda x: x > 2, "at 1 of 3 entries"),
        (lambda x: np.array([2**60]), lambda x: np.array([2**60 + 1]), "at 1 of 1 entries"),
        (lambda x: x, lambda x: x * np.array([1, np.nan, 1]), "by up to nan"),
        (lambda x: x * np.inf, lambda x: x * 1e300, "by up to inf"),
        (lambda x: x * 1e-30, lambda x: x * 2e-30, "by up to 3e-30"),
        (lambda x: x * 0, lambda x: x * 1e-3, "by up to 0.003"),
        (lambda x: x * [1, 1, 1e15], lambda x: x * [1.1, 1, 1e15], "by up to 0.1"),
        (lambda x: x * 2, lambda x: np.asarray(x, float) * 2, "cannot be differentiated"),
        # Each value and the sum of the gradients are right, and the gradients are swapped.
        (lambda x: x, lambda x: ops.stop_gradient(x - x[::-1]) + x[::-1], "gradient by x"),
    ],
)
def test_each_kind_of_difference_is_found(plain, kernel, words):
    with pytest.raises(KernelMismatchError, match=words):
        pair(plain, kernel)(X)


def test_rounding_and_equal_special_values_pass():
    special = np.array([np.nan, np.inf, 0.0])
    pair(lambda x: {"a": x + special, "b": None}, lambda x: {"b": None, "a": special + x})(X)
    pair(lambda x: x[:0], lambda x: x[:0] * 2)(X)
    # The gradient by the shift is zero on paper, and rounding noise in both forms.
    x = np.random.default_rng(0).normal(size=50).astype("float32")
    pair(
        lambda x, shift: (x + shift) - ops.reduce_mean(x + shift),
        lambda x, shift: x - ops.reduce_mean(x),
    )(x, np.ones(1, "float32"))


def test_the_arguments_change_once_and_a_function_with_no_gradient_says_so():
    def double(x):
        x[:] = 2 * x
        return x

    x = X.copy()
    with pytest.warns(sc.ConfigWarning, match="Only the values of the kernel for f"):
        pair(double, lambda x: np.multiply(x, 2, out=x))(x)
    assert x.tolist() == [2, -4, 6]


@pytest.mark.parametrize(
    ("plain", "kernel"),
    [
        (lambda x, notes: x * 2, lambda x, notes: np.multiply(x, 2, out=x)),
        (lambda x, notes: x.sort(), lambda x, notes: None),
        (lambda x, notes: notes.update(last=x), lambda x, notes: None),
    ],
)
def test_both_must_leave_the_arguments_alike(plain, kernel):
    x, notes = X.copy(), {}
    with pytest.raises(KernelMismatchError, match="what the call leaves in"):
        pair(plain, kernel)(x, notes)
    assert (x.tolist(), notes) == (X.tolist(), {})


def test_the_tensors_of_a_dataclass_count(bkd):
    @dataclass(frozen=True)
    class Batch:
        reward: object
        name: str = "train"

    def plain(batch):
        return Batch(batch.reward * 2, batch.name)

    right = pair(plain, lambda batch: Batch(batch.reward + batch.reward))
    for x in (X, X, X[:2], X.astype("int32")):
        assert bkd.to_numpy(right(Batch(bkd.as_tensor(x))).reward)[0] == 2
    assert cache_info("f")[:2] == (1, 3)
    with pytest.raises(KernelMismatchError, match=r"gradient by batch\.reward"):
        pair(plain, lambda batch: Batch(bkd.stop_gradient(batch.reward) * 2))(Batch(bkd.as_real(X)))


@pytest.mark.backends("pytorch")
def test_what_cannot_be_verified_on_copies_says_so(bkd):
    torch, x = bkd.lib, bkd.as_real(X).requires_grad_()
    gradient = pair(lambda x, y: torch.autograd.grad(y.sum(), x)[0], lambda x, y: 0 * x)
    with pytest.warns(sc.ConfigWarning, match="cannot be verified on these arguments"):
        assert gradient(x, x * x).tolist() == [2, -4, 6]
    with pytest.warns(sc.ConfigWarning, match="cannot be verified on these arguments"):
        assert torch.vmap(pair(lambda x: x * 2, lambda x: x + x))(x).tolist() == [2, -4, 6]


def test_a_mask_is_copied_too(bkd):
    def flip(mask):
        mask ^= bkd.as_tensor(np.array([True]))
        return mask

    assert bkd.to_numpy(pair(flip, flip)(bkd.as_tensor(np.array([False])))).tolist() == [True]


def test_verifying_draws_no_number_from_a_stream():
    with sc.override(random_seed=1):
        wanted = np.random.rand(), sc.rng().random()
    with sc.override(random_seed=1):
        pair(lambda x: x * x, lambda x: x**2)(X)
        assert (np.random.rand(), sc.rng().random()) == wanted


def bent(x, power):
    """Zero, as are its derivatives below this order."""
    shift = x - ops.stop_gradient(x)
    return shift * shift if power == 2 else shift * shift * shift


@pytest.mark.exhaustive_on("tensorflow.compat.v1")
def test_higher_derivatives_are_verified(bkd):
    x = bkd.as_real(X)
    with pytest.raises(KernelMismatchError, match="in the second derivative by x"):
        pair(lambda x: bkd.sin(x), lambda x: bkd.sin(x) + bent(x, 2))(x)
    with pytest.warns(sc.ConfigWarning, match="differs in the third derivative by x"):
        pair(lambda x: bkd.sin(x), lambda x: bkd.sin(x) + bent(x, 3))(x)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_a_result_that_is_zero_on_paper_passes(dtype, scale):
    x = (scale * np.random.default_rng(0).normal(size=1000)).astype(dtype)
    mean, total = ops.reduce_mean, ops.reduce_sum
    pair(lambda x: total(x - mean(x)), lambda x: total(x) - 1000 * mean(x))(x)
    pair(lambda x: ops.sin(x) ** 2 + ops.cos(x) ** 2 - 1, lambda x: 0 * x)(x / scale)
    pair(lambda x: 0 * x, lambda x: x / 3 * 3 - x)(x)
    with pytest.raises(KernelMismatchError, match="in the result"):
        pair(lambda x: x / 3 * 3 - x, lambda x: 1e-3 * x)(x)


def test_neither_a_jump_nor_huge_neighbours_excuse_a_gap():
    for plain, kernel in [
        (lambda x: (x > 1) * 1.0, lambda x: (x >= 1) * 1.0),
        (lambda x: x * [1, 1e15, 1e15], lambda x: x * [1.1, 1e15, 1e15]),
        (lambda x: x * 1, lambda x: x + 1e-6 * np.random.default_rng().normal(size=3)),
    ]:
        with pytest.raises(KernelMismatchError, match="in the result"):
            pair(plain, kernel)(X)
