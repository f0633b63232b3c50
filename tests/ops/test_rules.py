"""The primitive that attaches a derivative rule, and the rules of the ops."""

import numpy as np
import pytest

import sciconfig as sc


@pytest.fixture
def native(bkd):
    from sciconfig._ops import op_table  # noqa: F401
    from sciconfig._ops.native import native

    with sc.override(default_float="float64"):
        yield native


def forward(f):
    return lambda x: sc.jvp(f, x, 1.0)[1]


def test_a_rule_holds_in_both_modes_to_third_order(bkd, native):
    from sciconfig._ops.derivatives import VjpRule

    def hidden(a, b):
        """Its own derivative is zero."""
        return bkd.stop_gradient(bkd.exp(a * b)), bkd.stop_gradient(a + b), a > b

    both = VjpRule(
        lambda g, y, a, b: g[0] * y[0] * b + g[1],
        lambda g, y, a, b: g[0] * y[0] * a + g[1],
        several_results=True,
    ).attach("both", "other", hidden)

    def f(x):
        first, second, _ = both(x, x * 0 + 2)
        return first + second * both(bkd.as_real(0.5), x)[0]

    def orders(x):
        g, j = sc.grad, forward
        return [g(f)(x), j(f)(x), g(j(f))(x), j(g(f))(x), g(g(g(f)))(x), j(j(g(f)))(x)]

    def exact(n, x=0.3):
        return 2**n * np.exp(2 * x) + (x + 2 + 2 * n) * 0.5**n * np.exp(x / 2)

    for run in (orders, sc.jit(orders)):
        found = [bkd.to_numpy(y) for y in run(bkd.as_real(0.3))]
        np.testing.assert_allclose(found, [exact(n) for n in (1, 1, 2, 2, 3, 3)], rtol=1e-12)


@pytest.mark.backends("pytorch")
def test_a_rule_holds_under_torch_func(bkd, native):
    from sciconfig._ops.derivatives import ElementwiseRule

    func, x = bkd.torch.func, bkd.as_real([0.1, 0.2])
    exp = ElementwiseRule(lambda x, y: 2 * y).attach("twice", "elementwise", native.exp)
    np.testing.assert_allclose(func.vmap(func.grad(func.grad(exp)))(x), 4 * np.exp([0.1, 0.2]))


@pytest.mark.backends("numpy")
def test_each_elementwise_derivative_is_that_of_its_reference(bkd, native):
    from sciconfig._ops.derivatives import ElementwiseRule
    from sciconfig._ops.op_table import EXPORTS
    from sciconfig.testing.cases import reference_of
    from sciconfig.testing.samples import SAMPLES

    paths = [p for p, export in EXPORTS.items() if type(export.op.derivative) is ElementwiseRule]
    assert len(paths) > 50
    for path in paths:
        f, xs = reference_of(path), [SAMPLES[name] for name in EXPORTS[path].cases[0].operands]
        for i, partial in enumerate(EXPORTS[path].op.derivative.partials):
            up, down = (f(*xs[:i], xs[i] + step, *xs[i + 1 :]) for step in (1e-6, -1e-6))
            found = partial(*xs, f(*xs)) + 0 * up
            np.testing.assert_allclose(found, (up - down) / 2e-6, 1e-6, 1e-8, err_msg=path)


@pytest.mark.not_quick
def test_the_table_is_read_without_a_backend(sandbox):
    script = """
        import json, sys
        import sciconfig as sc
        from sciconfig import backend as bkd
        import pydoc

        assert "hyperbolic cosine" in pydoc.render_doc(bkd) and "Returns:" in bkd.cosh.__doc__
        sc.set_backend("jax")
        print(json.dumps([name for name in ("torch", "jax", "autograd") if name in sys.modules]))
    """
    assert sandbox.json(script, DDE_BACKEND="pytorch") == []
