"""The first-order optimisers and the schedules, against optax."""

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import optim, xp


def plain(lib):
    return lib.adam(0.05)


def clipped(lib):
    rate = lib.warmup_cosine_decay_schedule(0.01, 0.1, 3, 8, 0.02, 1.5)
    mask = {"b": False, "w": [True, True]}
    return lib.chain(lib.clip_by_global_norm(2.0), lib.adamw(rate, weight_decay=0.3, mask=mask))


def nadam(lib):
    return lib.adam(lib.exponential_decay(0.1, 2, 0.5), 0.5, 0.9, 1e-2, 1e-3, nesterov=True)


OPTIMIZERS = {
    "adam": plain,
    "clipped": clipped,
    "nadam": nadam,
    "rmsprop": lambda lib: lib.adam(0.05, b1=0.0),
    "adamw": lambda lib: lib.adamw(0.05),
    "sgd": lambda lib: lib.sgd(0.1),
    "momentum": lambda lib: lib.sgd(lib.exponential_decay(0.1, 3, 0.7, 2, True, 0.06), 0.9),
    "nesterov": lambda lib: lib.sgd(0.1, 0.8, nesterov=True),
}


def tree(seed, scale=1.0):
    w, re, im, b = scale * np.random.default_rng(seed).normal(size=(4, 2, 3))
    return {"w": [w, re + 1j * im], "b": np.array(b[0, 0])}


def stepper(lib, optimizer):
    def step(params, state, gradient):
        updates, state = optimizer.update(gradient, state, params)
        return lib.apply_updates(params, updates), state

    return step


def flat(params):
    return np.concatenate([sc.to_numpy(x).ravel() for x in (*params["w"], params["b"])])


def run(step, params, state, steps=range(10)):
    for i in steps:
        params, state = step(params, state, tree(i + 1, 10.0 ** (i % 3 - 1)))
    return params, state


@pytest.mark.backends("jax")
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_each_step_is_that_of_optax(bkd, name):
    import jax
    import optax

    with sc.override(default_float="float64"):
        ours, theirs = OPTIMIZERS[name](optim), OPTIMIZERS[name](optax)
        steps = sc.jit(stepper(optim, ours)), jax.jit(stepper(optax, theirs))
        # With its own int32 count, optax works out a schedule in float32.
        wide = jax.tree.map(lambda x: x + np.int64(0), theirs.init(tree(0)))
        runs = [(tree(0), ours.init(tree(0))), (tree(0), wide)]
        for i in range(10):
            runs = [run(step, *each, [i]) for step, each in zip(steps, runs)]
            np.testing.assert_allclose(flat(runs[0][0]), flat(runs[1][0]), rtol=1e-12)


#: The sum of the parameters after ten steps of optax.
SUMS = {
    "adam": 0.32204487458195025 - 5.292105212131094j,
    "clipped": 0.40515461983991485 - 4.358796895314078j,
    "momentum": -6.554223184208581 - 8.610030739662184j,
}


@pytest.mark.parametrize("name", SUMS)
def test_every_backend_agrees_compiles_once_and_resumes(bkd, name, tmp_path):
    with sc.override(default_float="float64"):
        optimizer = OPTIMIZERS[name](optim)
        step, first = sc.jit(stepper(optim, optimizer)), optimizer.init(tree(0))
        half = run(step, tree(0), first, range(5))
        sc.save(tmp_path / "run.npz", half)
        params, state = run(step, *half, range(5, 10))
        resumed, _ = run(step, *sc.load(tmp_path / "run.npz"), range(5, 10))
        assert flat(params).sum() == pytest.approx(SUMS[name], rel=1e-12)
        assert flat(resumed).tolist() == flat(params).tolist()
        layouts = [
            [(sc.to_numpy(x).dtype, tuple(x.shape)) for x in sc.tree_leaves(each)]
            for each in (first, state)
        ]
        assert layouts[0] == layouts[1]


def test_complex_weights_descend(bkd):
    optimizer = optim.adam(0.1)

    @sc.jit
    def step(z, state):
        gradient = sc.grad(lambda z: xp.sum(xp.square(xp.abs(z - (1 - 2j)))))(z)
        updates, state = optimizer.update(gradient, state)
        return optim.apply_updates(z, updates), state

    z = xp.zeros(1, dtype=xp.complex64)
    state = optimizer.init(z)
    for _ in range(60):
        z, state = step(z, state)
    assert abs(sc.to_numpy(z)[0] - (1 - 2j)) < 0.15


def test_the_first_step_in_float32_has_the_learning_rate(bkd):
    optimizer = optim.adam(1.0, b2=0.99999)
    updates, _ = optimizer.update(xp.ones(2), optimizer.init(xp.ones(2)))
    np.testing.assert_allclose(sc.to_numpy(updates), -1, rtol=1e-6)


@pytest.mark.backends("numpy", "pytorch", "jax")
def test_half_precision_has_a_state_of_float32(bkd):
    w, optimizer = xp.ones(2, dtype=xp.float16), optim.adam(0.25)
    w, state = stepper(optim, optimizer)(w, optimizer.init(w), xp.asarray([0, 1e-4], dtype=w.dtype))
    assert (w.dtype, state.nu.dtype, sc.to_numpy(w).tolist()) == (xp.float16, xp.float32, [1, 0.75])


@pytest.mark.backends("numpy", "jax")
def test_a_schedule_that_reads_a_variable_follows_it_under_jit(bkd):
    settings = {"rate": 1.0}
    optimizer = optim.chain(optim.sgd(lambda step: settings["rate"]))
    move = sc.jit(lambda g: optimizer.update(g, optimizer.init(g))[0])
    assert sc.to_numpy(move(1.0)) == -1
    settings["rate"] = 2.0
    assert sc.to_numpy(move(1.0)) == -2


@pytest.mark.backends("numpy", "jax")
def test_hyperparameters_may_be_differentiated(bkd):
    def after_a_step(rate):
        optimizer = optim.adamw(rate, weight_decay=0.5)
        return optim.apply_updates(4.0, optimizer.update(3.0, optimizer.init(4.0), 4.0)[0])

    assert sc.to_numpy(sc.jit(sc.grad(after_a_step))(0.1)) == pytest.approx(-3)


@pytest.mark.backends("numpy", "jax")
def test_a_staircase_drops_at_the_very_step(bkd):
    for length in (7, 41, 49, 1000):
        rates = sc.jit(optim.exponential_decay(1.0, length, 0.5, staircase=True))
        found = sc.to_numpy(rates(np.array([length - 1, length, 3 * length], "int32")))
        np.testing.assert_allclose(found, [1, 0.5, 0.125], rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: optim.adam(-1), "learning_rate = -1"),
        (lambda: optim.adam("1e-3"), "learning_rate = '1e-3'"),
        (lambda: optim.adam(1e-3, b2=1), "b2 = 1 .* below 1"),
        (lambda: optim.adam(1).init(xp.arange(2)), "as_real"),
        (lambda: optim.clip_by_global_norm(0), "max_norm = 0"),
        (lambda: optim.chain([optim.sgd(1)]), "each optimiser by itself"),
        (lambda: optim.chain(optim.sgd(1)).update(1.0, ()), "chain got a tuple that is not its"),
        (lambda: optim.adamw(1).update(1.0, optim.adamw(1).init(1.0)), "needs the parameters"),
        (lambda: optim.adam(1).update(xp.ones(1), optim.adam(1).init(xp.ones(3))), "shape"),
        (lambda: optim.apply_updates(xp.ones((3, 1)), xp.ones(3)), "shape"),
        (lambda: optim.apply_updates(xp.arange(2), xp.ones(2) / 2), "as_real"),
        (lambda: optim.exponential_decay(1, 0, 0.5), "transition_steps = 0"),
        (lambda: optim.warmup_cosine_decay_schedule(0, 1, 10, 10), "include warmup_steps"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(sc.InvalidValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("optimizer", "grads", "params", "message"),
    [
        (optim.adam(1), [1.0], None, "length 1, where state has a list of length 2"),
        (optim.sgd(1, 0.5), {}, None, r"grads is a dict with the keys \[\], where state has"),
        (optim.adamw(1), [1.0, 2.0], [1.0], "params is a list of length 1, where grads has"),
        (optim.adamw(1, mask=[True]), [1.0, 2.0], [1.0, 2.0], "where mask has a list"),
    ],
)
def test_a_tree_of_another_structure_is_named(optimizer, grads, params, message):
    with pytest.raises(sc.InvalidValueError, match=message):
        optimizer.update(grads, optimizer.init([1.0, 2.0]), params)
    with pytest.raises(sc.InvalidValueError, match=r"updates\['w'\] is None, where params has"):
        optim.apply_updates({"w": [1.0]}, {"w": None})


def test_making_an_optimiser_loads_nothing(sandbox):
    script = """
        import sys
        from sciconfig import optim

        optim.adamw(optim.exponential_decay(1e-3, 100, 0.5))
        assert "numpy" not in sys.modules
    """
    sandbox.python(script)


@pytest.mark.parametrize("make", [optim.sgd, optim.adam, optim.adamw])
def test_parameters_in_place_of_the_state(make):
    params = {"a": 1.0, "b": 2.0, "c": 3.0}
    with pytest.raises(sc.InvalidValueError, match="dict that is not its state"):
        make(0.1).update(params, params, params)


def test_one_boolean_masks_a_branch_and_an_infinite_norm_clips_nothing():
    params = {"a": [1.0, 2.0], "b": [3.0, 4.0]}
    decay = optim.adamw(0.5, weight_decay=1, mask={"b": True, "a": False})
    optimizer = optim.chain(optim.clip_by_global_norm(float("inf")), decay)
    zeros = sc.tree_map(lambda _: 0.0, params)
    updates, _ = optimizer.update(zeros, optimizer.init(params), params)
    assert [float(sc.to_numpy(u)) for u in sc.tree_leaves(updates)] == [0, 0, -1.5, -2]
