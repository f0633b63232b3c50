"""Four equations that want several derivatives at once, and each way of taking their step.

A builder takes the weights and points of ``problem.start``, and the equation's name.
"""

import functools
import operator

from . import problem

LAPLACIAN = {(0, 0): 1, (1, 1): 1}
BIHARMONIC = {(0, 0, 0, 0): 1, (0, 0, 1, 1): 2, (1, 1, 1, 1): 1}


def _navier_stokes(f, f_x, f_y, laplacian):
    def momentum(k, pressure):
        own = slice(k, k + 1)
        return (
            f[:, :1] * f_x[:, own] + f[:, 1:2] * f_y[:, own] + pressure - 0.05 * laplacian[:, own]
        )

    return [momentum(0, f_x[:, 2:]), momentum(1, f_y[:, 2:]), f_x[:, :1] + f_y[:, 1:2]]


#: The derivatives that each wants, and its residuals from those.
EQUATIONS = {
    "burgers": ([(), (0,), (1,), (0, 0)], lambda u, x, t, xx: [t + u * x - 0.01 * xx]),
    "kdv": ([(), (0,), (1,), (0, 0, 0)], lambda u, x, t, xxx: [t + 6 * u * x + xxx]),
    "navier-stokes": ([(), (0,), (1,), LAPLACIAN], _navier_stokes),
    "plate": ([BIHARMONIC], lambda biharmonic: [biharmonic - 1]),
}


def _step(derivatives, weights, x, equation):
    """The whole step in sciconfig, around ``derivatives(weights, x)``."""
    import sciconfig as sc
    from sciconfig import xp

    def loss(weights, x):
        return sum(xp.mean(r * r) for r in EQUATIONS[equation][1](*derivatives(weights, x)))

    @sc.jit
    def update(state, x, rate):
        value, grads = sc.value_and_grad(loss)(state[0], x)
        return problem.adam(xp.sqrt, state, grads, rate), value

    x = x if sc.backend_name == "tensorflow.compat.v1" else sc.as_real(x)
    return problem.stepper(update, problem.first_state(sc.as_real, weights), x)


def partials(weights, x, equation, **settings):
    import sciconfig as sc
    from sciconfig import xp

    sc.configure(**settings)
    wanted = sc.partials(lambda x, w: problem.network(xp.tanh, w, x), *EQUATIONS[equation][0])
    return _step(lambda weights, x: wanted(x, weights), weights, x, equation)


def ops(weights, x, equation):
    return partials(weights, x, equation, kernels="off")


def _through_tanh(equation, y, d):
    """The derivatives of ``y = tanh(z)`` from those of z in ``d``, which leaves out zeros."""
    first = 1 - y * y
    second = -2 * y * first
    a, b = d["x"], d["y"]
    new = {"x": None, "y": None}
    if equation == "navier-stokes":
        new["laplacian"] = second * (a * a + b * b)
    else:
        new["xx"] = second * (a * a)
    third = first * (4 - 6 * first) if equation in ("kdv", "plate") else None
    if equation == "kdv":
        new["xxx"] = third * (a * a * a)
        if "xx" in d:
            new["xxx"] = new["xxx"] + 3 * second * a * d["xx"]
    if equation == "plate":
        n, fourth = a * a + b * b, second * (4 - 12 * first)
        new.update(xy=second * (a * b), yy=second * (b * b), biharmonic=fourth * (n * n))
        if "xx" not in d:
            new.update(lx=third * (a * n), ly=third * (b * n))
        else:
            xx, xy, yy = d["xx"], d["xy"], d["yy"]
            trace, along_a, along_b = xx + yy, xx * a + xy * b, xy * a + yy * b
            both = second * trace + third * n
            new.update(lx=a * both + 2 * second * along_a, ly=b * both + 2 * second * along_b)
            squares = trace * trace + 2 * (xx * xx + 2 * xy * xy + yy * yy)
            new["biharmonic"] = (
                new["biharmonic"]
                + second * (squares + 4 * (a * d["lx"] + b * d["ly"]))
                + third * (2 * n * trace + 4 * (a * along_a + b * along_b))
            )
    return {
        key: term if key not in d else first * d[key] if term is None else term + first * d[key]
        for key, term in new.items()
    }


def derived(weights, x, equation):
    """The coefficients, derived by hand for this one network, in sciconfig's ops."""
    from sciconfig import xp

    def derivatives(weights, x):
        z, d = x @ weights[0] + weights[1], {"x": weights[0][:1], "y": weights[0][1:]}
        for w, b in zip(weights[2:-2:2], weights[3:-2:2]):
            y = xp.tanh(z)
            z, d = y @ w + b, {key: t @ w for key, t in _through_tanh(equation, y, d).items()}
        y, w = xp.tanh(z), weights[-2]
        d = _through_tanh(equation, y, d)
        if equation == "plate":
            return [d["biharmonic"] @ w]
        highest = {"burgers": "xx", "kdv": "xxx", "navier-stokes": "laplacian"}[equation]
        return [y @ w + weights[-1], *(d[key] @ w for key in ("x", "y", highest))]

    return _step(derivatives, weights, x, equation)


def jet(weights, x, equation):
    """JAX's Taylor mode, which goes along one direction at a time."""
    import jax.numpy as jnp
    from jax.experimental.jet import jet

    def derivatives(weights, x):
        def along(direction, order):
            series = [jnp.broadcast_to(jnp.array(direction, x.dtype), x.shape)]
            series += [jnp.zeros_like(x)] * (order - 1)
            value, terms = jet(functools.partial(problem.network, jnp.tanh, weights), [x], [series])
            return [value, *terms]

        if equation == "plate":  # Three directions at equal angles give the biharmonic operator.
            sine = 0.75**0.5
            fourths = [along(v, 4)[4] for v in ((1, 0), (-0.5, sine), (-0.5, -sine))]
            return [functools.reduce(operator.add, fourths) * (8 / 9)]
        is_flow = equation == "navier-stokes"
        first, second = along((1, 0), 3 if equation == "kdv" else 2), along((0, 1), 1 + is_flow)
        return [first[0], first[1], second[1], first[-1] + second[2] if is_flow else first[-1]]

    return _step(derivatives, weights, x, equation)


def folx(weights, x, equation):
    """folx's forward Laplacian, which has no third derivative."""
    import jax
    from folx import forward_laplacian

    def derivatives(weights, x):
        def f(point):
            return problem.network(jax.numpy.tanh, weights, point)

        def at(point):
            if equation == "plate":
                return [
                    forward_laplacian(lambda p: forward_laplacian(f)(p).laplacian)(point).laplacian
                ]
            if equation == "navier-stokes":
                found = forward_laplacian(f)(point)
                return [found.x, *found.jacobian.dense_array, found.laplacian]
            found = forward_laplacian(lambda s: f(jax.numpy.concatenate([s, point[1:]])))(point[:1])
            in_time = jax.jvp(f, (point,), (jax.numpy.array([0.0, 1.0]),))[1]
            return [found.x, found.jacobian.dense_array[0], in_time, found.laplacian]

        return jax.vmap(at)(x)

    return _step(derivatives, weights, x, equation)


def products(weights, x, equation):
    """Only the large matrix products of the pass and of its gradient: the floor for a step."""
    import sciconfig as sc
    from sciconfig import xp

    carried = {"burgers": 4, "kdv": 5, "navier-stokes": 4, "plate": 9}[equation]

    @sc.jit
    def update(state, x, rate):
        hs, w = state
        total = 0
        for h in hs:  # Two layers forward, two back, and the gradient of each layer's weights.
            middle = h @ w
            late = middle @ w @ xp.matrix_transpose(w)
            early = late @ xp.matrix_transpose(w)
            total = total + xp.matrix_transpose(h) @ early + xp.matrix_transpose(middle) @ late
        return state, xp.sum(total)

    hs = [sc.as_real(x @ weights[0] + k) for k in range(carried)]
    step = problem.stepper(update, (hs, sc.as_real(weights[2])), 0.0)

    def without_a_loss():
        step()

    return without_a_loss


def deepxde(weights, x, equation):
    import deepxde as dde

    from . import library

    on_jax = dde.backend.backend_name == "jax"

    def values(y):
        return y[0] if on_jax else y

    def pde(x, y):
        def first(y, k, component=0):
            return values(dde.grad.jacobian(y, x, i=component, j=k))

        def second(y, k, component=0):
            return dde.grad.hessian(y, x, component=component, i=k, j=k)

        u = values(y)
        if equation == "plate":
            xx, yy = second(y, 0), second(y, 1)
            return values(second(xx, 0)) + 2 * values(second(xx, 1)) + values(second(yy, 1)) - 1
        if equation != "navier-stokes":
            highest = first(second(y, 0), 0) if equation == "kdv" else values(second(y, 0))
            return EQUATIONS[equation][1](u, first(y, 0), first(y, 1), highest)

        def momentum(c):
            laplacian = values(second(y, 0, c)) + values(second(y, 1, c))
            transport = u[:, :1] * first(y, 0, c) + u[:, 1:2] * first(y, 1, c)
            return transport + first(y, c, 2) - 0.05 * laplacian

        return [momentum(0), momentum(1), first(y, 0, 0) + first(y, 1, 1)]

    return library.step_of(pde, weights, x)


def bridge(weights, x, equation):
    """The same DeepXDE script, on sciconfig."""
    from sciconfig.integrations.deepxde import install

    install()
    return deepxde(weights, x, equation)
