"""Every rule, alone and in random compositions, against nested derivatives."""

import numpy as np
import pytest
from support import BACKEND

import sciconfig as sc
from sciconfig import xp

N, WIDTH = 5, 3
#: Fewer where each program must be compiled.
SEEDS = {"jax": 4, "tensorflow.compat.v1": 3, "tensorflow": 8}.get(BACKEND, 32)


def smooth(bkd):
    """Steps from (N, WIDTH) to (N, WIDTH). Each also gets a matrix, and an earlier result."""

    def positive(h):
        return bkd.square(h) + 1

    # Paddle has no nested derivatives to compare with for a slice that skips.
    two = slice(2) if bkd.paddle else slice(None, None, 2)
    plain = "tanh sigmoid sin cos erf silu gelu softplus square".split()
    return {
        **{name: lambda h, w, g, name=name: getattr(bkd, name)(h) for name in plain},
        "exp": lambda h, w, g: bkd.exp(-h * h),
        "sinh": lambda h, w, g: bkd.sinh(bkd.sin(h)) - bkd.cosh(bkd.sin(g)),
        "log": lambda h, w, g: bkd.log(positive(h)),
        "sqrt": lambda h, w, g: bkd.sqrt(positive(h)),
        "powers": lambda h, w, g: (bkd.pow(h, 3) + h**2 - g**1) / 9,
        "real power": lambda h, w, g: positive(h) ** -0.75,
        "tensor power": lambda h, w, g: bkd.pow(positive(h), bkd.sin(g) * w[0]),
        "atan2": lambda h, w, g: bkd.atan2(h, positive(g)),
        "dense": lambda h, w, g: h @ w + w[1],
        "left product": lambda h, w, g: bkd.transpose(bkd.matmul(w, bkd.transpose(h))),
        "stacked product": lambda h, w, g: (h[:, :, None] @ g[:, None, :])[:, 1] / 2,
        "vector product": lambda h, w, g: h + bkd.matmul(g, w[0])[:, None],
        "numbers": lambda h, w, g: (0.3 - h) * 0.7 + (2 * g - 1) / 3,
        "rows": lambda h, w, g: (w[0] - h) * w[1] / positive(w[2]),
        "add": lambda h, w, g: h + g,
        "subtract": lambda h, w, g: -h - bkd.sin(g),
        "multiply": lambda h, w, g: bkd.sin(h) * g,
        "divide": lambda h, w, g: h / positive(g) + 0.1 / positive(h),
        "columns": lambda h, w, g: h[:, 1:2] * g + bkd.sin(g[:, -1])[:, None],
        "concat": lambda h, w, g: bkd.concat([h[:, 1:], bkd.sin(g[:, :1])], 1),
        "concat constant": lambda h, w, g: bkd.concat([h[:, two], bkd.ones_like(h[:, :1])], 1),
        "stack": lambda h, w, g: bkd.mean(bkd.sin(bkd.stack([h, g], 2)), 2),
        "reshape": lambda h, w, g: bkd.reshape(bkd.sin(bkd.reshape(h, (-1,))), (N, WIDTH)),
        "sum": lambda h, w, g: bkd.sum(h, 1, keepdims=True) * bkd.cos(g) / 2,
        "cumsum": lambda h, w, g: bkd.cumsum(bkd.reverse(h, 1), 1) / 2,
        "roll": lambda h, w, g: bkd.roll(h, 1, 1),
        "broadcast": lambda h, w, g: bkd.broadcast_to(h[:, :1], (N, WIDTH)) @ w,
        "implicit broadcast": lambda h, w, g: (h[:, :1] + w[0]) @ w,
        "where": lambda h, w, g: bkd.where(h > 0.1, bkd.sin(h), g) + bkd.where(g > 0, 0.5, h),
        "max": lambda h, w, g: bkd.max(h, 1, keepdims=True) * g - bkd.min(g, 1, keepdims=True),
        "stop_gradient": lambda h, w, g: h * bkd.stop_gradient(bkd.sin(g)),
    }


def total(bkd, results):
    return bkd.sum(bkd.sin(bkd.concat(results, 1)), 1, keepdims=True)


def draw(seed, dim=WIDTH, steps=1):
    rng = np.random.default_rng(seed)
    weights = [rng.normal(size=(dim, WIDTH)), *rng.normal(size=(steps, WIDTH, WIDTH)) / 2]
    return rng, weights, rng.normal(size=(N, dim))


@pytest.mark.slow_on("jax")
@pytest.mark.exhaustive_on("tensorflow.compat.v1")
@pytest.mark.parametrize(
    "group", [0, *(pytest.param(n, marks=pytest.mark.exhaustive_on("jax")) for n in (1, 2))]
)
def test_each_rule_on_the_points_and_deeper(bkd, compare, group):
    steps = list(smooth(bkd).values())[group::3]
    _, w, x = draw(group)

    def f(w, x):
        h = bkd.tanh(bkd.sin(x @ w[0]) @ w[1])
        return total(bkd, [s(x, w[1], h) + s(h, w[1], x) for s in steps])

    assert np.abs(compare(f, w, x, dims=(2, 0))).max() > 0.1


def random_item(rng, dim, highest):
    def index():
        return tuple(rng.integers(dim, size=rng.integers(highest + 1)).tolist())

    if rng.random() < 0.6:
        return index()
    return {index(): round(rng.normal(), 2) for _ in range(3)}


@pytest.mark.parametrize(
    "seed",
    [
        *range(SEEDS),
        *(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(SEEDS, 4 * SEEDS)),
    ],
)
def test_random_programs_and_random_wanted_sets(bkd, compare, seed):
    dim, highest = 1 + seed % 3, (2, 3, 3, 4)[seed % 4] if SEEDS > 10 else 2 + (seed % 4 == 1)
    count = {2: 6, 3: 4 if SEEDS > 10 else 2, 4: 2}[highest]
    rng, w, x = draw(seed, dim, steps=count)
    steps = list(smooth(bkd).values())
    plan = [(steps[rng.integers(len(steps))], rng.integers(i + 1)) for i in range(count)]
    wanted = [tuple(rng.integers(dim, size=highest).tolist())]
    wanted += [random_item(rng, dim, highest) for _ in range(2)]

    def f(w, x):
        results = [x if dim == WIDTH else x @ w[0]]
        for (step, earlier), matrix in zip(plan, w[1:]):
            results.append(step(results[-1], matrix, results[earlier]))
        return bkd.sin(results[-1]) if seed % 8 == 2 else total(bkd, results[-2:])

    compare(f, w, x, jit=seed < 2, wanted=wanted)


def test_kinks_are_treated_as_nested_derivatives_treat_them(bkd, compare):
    def f(w, x):
        z = x * w
        kinks = [bkd.relu(z), bkd.abs(z), bkd.elu(z), bkd.selu(z), bkd.clip(z, 0, 1)]
        kinks += [bkd.maximum(z, z * z), bkd.minimum(z, 0.0), bkd.pow(z, 2), bkd.pow(z, 3)]
        return total(bkd, kinks)

    compare(f, np.ones(1), [[0], [1], [-1], [0.5]])


@pytest.mark.backends("pytorch")
def test_the_gradient_of_a_third_derivative_through_a_kink(bkd):
    def loss(w, mode):
        def f(x):
            return bkd.abs(bkd.abs(x @ w) @ w)

        return bkd.reduce_sum(sc.partials(f, (0, 0, 1), mode=mode)(w + 1)[0] + w)

    w = bkd.as_real([[0.3, -0.2], [0.5, 0.7]])
    np.testing.assert_array_equal(sc.grad(loss)(w, "forward"), np.ones((2, 2)))


def test_a_branch_that_is_not_taken_leaves_no_nan(bkd):
    x = bkd.as_real([[4.0], [-4.0]])
    with np.errstate(invalid="ignore"):
        result = sc.laplacian(lambda x: bkd.where(x > 0, bkd.sqrt(x), x * x), mode="forward")(x)
    np.testing.assert_allclose(bkd.to_numpy(result), [[-1 / 32], [2]])


def test_functions_that_are_linear_or_constant_give_zeros(bkd, compare):
    _, w, x = draw(0)
    for f in (
        lambda w, x: x,
        lambda w, x: x @ w[0] + 1,
        lambda w, x: bkd.ones((N, 2)) * w[0][0, 0],
    ):
        assert not compare(f, w, x).any()


def test_points_that_are_closed_over_are_constants(bkd, fallbacks):
    def outer(x):
        return sc.laplacian(lambda z: z * z * bkd.sin(x), mode="forward")(x)

    x = np.array([[0.3], [1.2]])
    np.testing.assert_allclose(bkd.to_numpy(outer(bkd.as_real(x))), 2 * np.sin(x))
    twice = sc.laplacian(outer, mode="forward")(x)
    np.testing.assert_allclose(bkd.to_numpy(twice), -2 * np.sin(x))
    assert not fallbacks()


def test_it_nests_with_itself_and_the_other_derivatives(bkd, compare):
    _, w, x = draw(1, dim=2)

    def laplacian(w, x):
        return sc.laplacian(
            lambda x: bkd.tanh(bkd.sin(x @ w[0]) @ w[1][:, :1]) / 9, mode="forward"
        )(x)

    compare(laplacian, w, x)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_it_goes_around_and_inside_a_jacobian(bkd, mode):
    def f(x):
        return bkd.sin(2 * x[:, :1]) * bkd.exp(x[:, 1:])

    def both(x):
        inside = sc.jacobian(sc.laplacian(f, mode="forward"), mode=mode)(x)
        return inside, sc.laplacian(sc.jacobian(f, mode=mode), mode="forward")(x)

    x = draw(2, dim=2)[2]
    gradients = np.stack([2 * np.cos(2 * x[:, :1]), np.sin(2 * x[:, :1])], 2) * np.exp(
        x[:, 1:, None]
    )
    for result in sc.jit(both)(x):
        np.testing.assert_allclose(bkd.to_numpy(result), -3 * gradients)


def test_float32_stays_float32(bkd, fallbacks):
    x = np.array([[0.5, 1.0]], "float32")

    def f(x):
        wide = bkd.cast(bkd.sin(x * 2), "float64")
        return bkd.cast(wide * wide, "float32")

    result = bkd.to_numpy(sc.laplacian(f, mode="forward")(x))
    assert result.dtype == np.float32 and not fallbacks()
    np.testing.assert_allclose(result, 8 * np.cos(4 * x), rtol=1e-5)


def test_divide_under_its_rule(bkd, compare):
    def f(w, x):
        h = xp.divide(x, 2.0) @ w[0]
        return xp.divide(xp.divide(h, h * h + 1), w[1][0])[:, :1] + xp.divide(3, x[:, :1] + 9)

    _, w, x = draw(0)
    compare(f, w, x, wanted=[(0, 0), (0, 1)])
