"""The example's kernels, against their plain forms and against the formulas."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from support import ROOT

import sciconfig as sc
from sciconfig.kernels import KernelMismatchError, cache_info, register

pytestmark = [pytest.mark.filterwarnings("error::UserWarning"), pytest.mark.usefixtures("verify")]


@pytest.fixture
def example():
    return SimpleNamespace(**runpy.run_path(str(ROOT / "examples" / "kernels.py")))


@pytest.mark.exhaustive_on("jax", "tensorflow.compat.v1")
def test_each_kernel_passes_verify_and_follows_its_formula(bkd, example):
    value, ahead, reward = np.array([[1.0, 2, 4], [2, 4, 8], [1, 0, 3]])[..., None]
    data = example.Rollout(*map(bkd.as_real, (value, ahead, reward, [[0], [1], [0]])))
    # The errors are 1, -2 and 3, and the episode that ends at the second step passes nothing back.
    assert bkd.to_numpy(example.gae(data, 0.5, 0.5))[:, 0].tolist() == [0.5, -2, 3]
    loss = example.td_lambda_loss(data, 0.5, lambda_=0.5)
    assert bkd.to_numpy(loss) == pytest.approx((0.5**2 + 2**2 + 3**2) / 6)

    x, location = bkd.as_real([[[1], [2], [4]]]), bkd.as_tensor([[[0, 1], [1, 0], [0, 1]]])
    for mode, shared in (("add", 5), ("cover", 4)):
        grid = example.Scatter(2, 2, mode)(x, location)
        assert bkd.to_numpy(grid).tolist() == [[[[0, shared], [2, 0]]]]
    for name in ("gae", "td_lambda_loss", "Scatter"):
        assert cache_info(name).misses and not cache_info(name).fallbacks

    step = sc.jit(sc.grad(example.td_lambda_loss))(data, 0.5, 0.5)
    np.testing.assert_allclose(bkd.to_numpy(step.value)[:, 0], [-0.5 / 3, 2 / 3, -1], rtol=1e-6)
    assert cache_info("td_lambda_loss") == (1, 1, 0, 0)


@pytest.mark.parametrize("real", ["float32", "float64"])
def test_every_length(example, real):
    rng = np.random.default_rng(0)
    with sc.override(default_float=real, kernel_cache_size=99):
        for steps in (*range(1, 19), 100):
            data = example.random_rollout(steps, 3, rng)
            assert example.gae(data).dtype == example.td_lambda_loss(data).dtype == real
    assert cache_info("gae") == cache_info("td_lambda_loss") == (0, 19, 0, 0)


def test_an_advantage_kernel_that_ignores_episode_ends_is_caught(example):
    def careless(*shape):
        kernel = example.gae_kernel(*shape)
        return lambda value, ahead, reward, done, *rates: kernel(
            value, ahead, reward, 0 * done, *rates
        )

    register("gae", careless)
    with pytest.raises(KernelMismatchError, match=r"gae at shape \(32, 4\) differs in the result"):
        example.gae(example.random_rollout(32, 4, np.random.default_rng(0)))


def test_the_script_runs(example, capsys):
    from sciconfig._api.isolation import isolated

    with isolated():
        example.main()
    assert capsys.readouterr().out.count("misses=1, evictions=0, fallbacks=0") == 3
