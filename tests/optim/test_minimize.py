"""``minimize``, against SciPy's with its own derivative."""

import numpy as np
import pytest
import scipy.optimize

import sciconfig as sc
from sciconfig import optim, xp

pytestmark = pytest.mark.filterwarnings("error::sciconfig.ConfigWarning")
START = np.array([-1.2, 1.0, 0.5, 2.0])


def rosenbrock(params, offset=0.0):
    x = xp.concat([params["head"], xp.reshape(params["tail"], (-1,))])
    return xp.sum(100 * xp.square(x[1:] - xp.square(x[:-1])) + xp.square(1 - x[:-1])) + offset


def start():
    return {"head": sc.as_real(START[:2]), "tail": sc.as_real(START[2:, None])}


def flat(params):
    return np.concatenate([sc.to_numpy(x).ravel() for x in sc.tree_leaves(params)])


def test_it_takes_the_steps_of_scipy(bkd):
    keywords = {"options": {"maxiter": 12}, "bounds": [(-2, 1.5)] * 4}
    with sc.override(default_float="float64"):
        found = optim.minimize(rosenbrock, start(), 3.0, **keywords)
        wanted = scipy.optimize.minimize(
            lambda x: scipy.optimize.rosen(x) + 3, START, jac=scipy.optimize.rosen_der, **keywords
        )
        assert (found.nit, found.success, tuple(found.x["tail"].shape)) == (12, False, (2, 1))
        np.testing.assert_allclose(flat(found.x), wanted.x, rtol=1e-8)


def test_complex_and_real_parameters_together(bkd):
    def loss(params):
        return xp.sum(xp.square(xp.abs(params[0] - (1 + 2j)))) + xp.square(params[1] - 3)

    z, x = optim.minimize(loss, (xp.zeros(1, dtype=xp.complex64), 0.0)).x
    assert (sc.to_numpy(z).dtype, sc.to_numpy(x).dtype) == ("complex64", "float32")
    np.testing.assert_allclose(flat([z, x]), [1 + 2j, 3], rtol=1e-5)


@pytest.mark.parametrize("method", ["L-BFGS-B", "BFGS"])
def test_a_stall_in_float32_is_reported(method):
    with pytest.warns(sc.ConfigWarning, match="float64"):
        found = optim.minimize(rosenbrock, start(), 1e6, method=method)
    assert abs(flat(found.x) - 1).max() > 1e-2 and "float32" in found.message


def test_a_tolerance_that_was_asked_for_is_no_stall():
    assert optim.minimize(rosenbrock, start(), options={"ftol": 1e-2}).success


def test_a_loss_that_is_not_finite_is_no_success():
    def loss(x):
        return xp.where(x < 0.5, -x, xp.inf)

    with sc.override(default_float="float64"), pytest.warns(sc.ConfigWarning, match="not finite"):
        assert not optim.minimize(loss, 0.0).success


def test_progress_and_callbacks(capsys):
    trees, results = [], []
    options = {"maxiter": 4, "disp": 2}
    found = optim.minimize(rosenbrock, start(), callback=trees.append, options=options)
    printed = capsys.readouterr()
    assert printed.out == "" and len(printed.err.splitlines()) == 3 and "disp" in options
    assert f"iteration 4  loss {found.fun:.6e}" in printed.err
    assert len(trees) == 4 and flat(trees[-1]).tolist() == flat(found.x).tolist()

    def callback(intermediate_result):
        results.append(intermediate_result)

    optim.minimize(rosenbrock, start(), callback=callback, options={"maxiter": 4})
    assert capsys.readouterr().err == ""
    assert [x.fun for x in results] == [float(sc.to_numpy(rosenbrock(x))) for x in trees]


@pytest.mark.parametrize(
    ("params", "keywords", "message"),
    [(np.arange(2), {}, "integers"), ({}, {}, "no parameters"), (1.0, {"jac": True}, "jac")],
)
def test_bad_input_is_named(params, keywords, message):
    with pytest.raises(sc.InvalidValueError, match=message):
        optim.minimize(xp.sum, params, **keywords)


def test_the_callback_gets_the_loss_of_its_own_point():
    """Under a constraint the loss rises, so the best one so far would be that of the start."""
    seen = []
    optim.minimize(
        lambda x: xp.sum(x * x),
        sc.as_real([1, 2]),
        method="SLSQP",
        constraints={"type": "eq", "fun": lambda x: x.sum() - 30},
        callback=lambda intermediate_result: seen.append(intermediate_result),
    )
    wanted = [np.sum(sc.to_numpy(each.x) ** 2) for each in seen]
    np.testing.assert_allclose([each.fun for each in seen], wanted, rtol=1e-6)
    assert seen[-1].fun == pytest.approx(450)


@pytest.mark.parametrize("method", ["Newton-CG", "trust-ncg"])
def test_newton_methods_get_the_hessian(bkd, method):
    def loss(z):
        return xp.sum(xp.square(xp.real(z) - 1) + 5 * xp.square(xp.imag(z) - xp.real(z)))

    found = optim.minimize(loss, np.array([3 + 8j], np.complex64), method=method)
    np.testing.assert_allclose(sc.to_numpy(found.x), [1 + 1j], atol=1e-4)


def test_bounds_may_fix_every_parameter():
    assert optim.minimize(xp.square, 0.0, bounds=[(2, 2)]).x == 2


def test_bounds_are_not_a_dict():
    with pytest.raises(sc.InvalidValueError, match="dict as bounds"):
        optim.minimize(rosenbrock, start(), bounds={"head": (0, 1), "tail": (0, 1)})
