"""``torch_compile`` compiles the whole step, and leaves alone what it would get wrong."""

import numpy as np
import pytest

import sciconfig as sc

pytestmark = pytest.mark.backends("pytorch")


@pytest.mark.slow
def test_a_step_with_both_kinds_of_laplacian_is_compiled(bkd, capsys):
    torch = bkd.torch
    layer = torch.nn.Linear(2, 1).requires_grad_(False)

    def loss(w, x):
        def f(x):
            return layer(bkd.tanh(x @ w))

        residual = sc.laplacian(f, mode="forward")(x) * sc.laplacian(f, [0], "reverse")(x)
        return bkd.reduce_mean(residual * bkd.stop_gradient(f(x)))

    def step(w, x, rate):
        print("run")
        value, gradient = sc.value_and_grad(loss)(w, x)
        return {"w": w - rate * gradient, "loss": value, "name": "step"}

    rng, jitted = np.random.default_rng(0), sc.jit(step)
    square = bkd.as_real(rng.normal(size=(2, 2)))
    # The first call passes one tensor twice, which must not tie the two arguments together.
    for w, rate in (square, 0.1), (square * 2, 0.3):
        layer.weight.mul_(2)
        with sc.override(torch_compile=True):
            got = jitted(w, square, rate)
        expected = step(w, square, rate)
        assert got.pop("name") == expected.pop("name")
        torch.testing.assert_close(got, expected)
    assert capsys.readouterr().out.count("run") == 3
    with sc.override(torch_compile=True), torch.profiler.profile() as profile:
        jitted(square, square * 2, 0.2)
    assert "aten::tanh" not in {event.name for event in profile.events()}
    assert "run" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("f", "reason"),
    [
        (lambda x: x * 2 if x.sum() > 0 else x, "reads a tensor's values"),
        (lambda x: x * x.tolist()[0], "reads a tensor's values"),
        (lambda x: x[x > 0].sum(), "shape"),
        (lambda x: x * x.new_ones(2).requires_grad_(), "needs a gradient"),
        (lambda x: x.new_ones(()).requires_grad_().backward() or x, "backward"),
    ],
)
def test_what_a_trace_would_freeze_is_not_compiled(bkd, f, reason):
    jitted = sc.jit(f)
    with sc.override(torch_compile=True):
        with pytest.warns(UserWarning, match=reason):
            jitted(bkd.as_real([1, 2]))
        x = bkd.as_real([-3, 2])
        bkd.torch.testing.assert_close(jitted(x), f(x))


def test_a_missing_compiler_is_refused(bkd, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(
        sc.UnsupportedError, match=r"torch_compile.*C\+\+ compiler.*no-such-compiler"
    ):
        sc.configure(torch_compile=True)
    assert not sc.describe()["settings"]["torch_compile"]["effective"]
