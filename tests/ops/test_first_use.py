"""A script that imports only ``sciconfig``, names no backend, or brings other habits."""

import re

import pytest
from installed import require

import sciconfig as sc
from sciconfig import xp

#: Calls of each transform on ``x``, with the sum of the result for two ones.
TRANSFORMS = {
    "sc.jit(square)(x)": 2,
    "sc.grad(lambda x: square(x)[0])(x)": 2,
    "sc.value_and_grad(lambda x: square(x)[0])(x)[1]": 2,
    "sc.jvp(square, x, x)[1]": 4,
    "sc.vjp(square, x)[1](x)": 4,
    "sc.jacrev(square)(x)": 4,
    "sc.jacfwd(square)(x)": 4,
    "sc.vmap(square)(x)": 2,
    "sc.jacobian(square)(x[None])": 4,
    "sc.hessian(square)(x[None])": 4,
    "sc.laplacian(square)(x[None])": 4,
    "sc.partials(square, (0, 0))(x[None])[0]": 2,
    "sc.scan(lambda total, row: (total + row, None), 0.0, x)[0]": 2,
    "sc.cond(x[0] > 0, square, square, x)": 2,
    "sc.while_loop(lambda x: x[0] < 2, lambda x: x + 1, x)": 4,
    "sc.custom_vjp(square, lambda args, y, g: (g,))(x)": 2,
    "sc.callback(square, x, x)": 2,
    "sc.ravel({'a': [1.0, x]})[0]": 3,
    "sc.check_derivatives(square, x) and 0 or x": 2,
}


@pytest.mark.slow_on("jax", "tensorflow", "tensorflow.compat.v1")
def test_each_transform_runs_with_nothing_else_imported(sandbox, backend):
    """The first of them finds every op defined, so no later one can depend on an import."""
    script = f"""
        import json, sys
        import numpy as np
        import sciconfig as sc

        x, square, found = np.ones(2, "float32"), lambda x: x * x, []
        for call in {list(TRANSFORMS)}:
            found.append([eval(call), len(sys.modules["sciconfig._ops.opdef"].OPS)])
        assert not {{"sciconfig.xp", "sciconfig.backend"}} & set(sys.modules)
        sc.xp.sin, sc.backend.sin
        assert {{count for _, count in found}} == {{len(sys.modules["sciconfig._ops.opdef"].OPS)}}
        print(json.dumps([float(sc.to_numpy(y).sum()) for y, _ in found]))
    """
    assert sandbox.json(script, DDE_BACKEND=backend) == list(TRANSFORMS.values())


@pytest.mark.backends("jax")
def test_the_first_tensor_chooses_the_backend(sandbox):
    """Each call is stopped at the load, so that one process can try them all."""
    require("pytorch")
    script = f"""
        import json, warnings
        import torch, jax.numpy as jnp, numpy as np
        import sciconfig as sc
        from sciconfig import backend as bkd, xp
        from sciconfig._runtime.state import runtime
        from sciconfig.testing.cases import cases_of

        class Loading(BaseException):
            pass

        def load():
            raise Loading(runtime.chosen_backend().value)

        def chosen(f, *args):
            runtime.choice.prefer(None)
            try:
                f(*args)
            except Loading as loading:
                return loading.args[0]

        warnings.simplefilter("error")
        x, square, runtime.load = jnp.ones(2), lambda x: x * x, load
        assert chosen(xp.sin, 1.0) == "pytorch" == chosen(xp.sin, torch.ones(2))
        calls = {list(TRANSFORMS)} + [
            "sc.as_real([x, x])", "sc.to_numpy(x)", "sc.stop_gradient(x)", "bkd.Variable(x)",
            "bkd.is_tensor(x)", "bkd.shape(x)", "bkd.cast(x, 'int32')", "xp.from_dlpack(x)",
            "xp.finfo(x)", "xp.result_type('int32', x)", "xp.full((2,), x[0])", "xp.add(1, x)",
            "xp.where(True, 1, x)", "xp.nonzero(x)", "xp.unique_all(x)", "xp.empty_like(x)",
            "bkd.sparse_tensor([[0], [1]], x, [2])", "xp.repeat([1, 2], x)", "xp.arange(x[0])",
        ]
        missed = [call for call in calls if chosen(eval, call, globals()) != "jax"]
        for case in cases_of("", "biufc"):
            for i, array in enumerate(case.operands):
                operands = [*case.operands[:i], x, *case.operands[i + 1 :]]
                missed += [case.name] * (chosen(case.op, *operands) != "jax")
        del runtime.load
        print(json.dumps([missed, isinstance(xp.sin(x), jnp.ndarray), sc.backend_name]))
    """
    assert sandbox.json(script, DDE_BACKEND=None) == [[], True, "jax"]


@pytest.mark.backends("jax")
def test_a_tensor_of_another_framework_is_refused_or_converted(sandbox):
    require("pytorch")
    script = f"""
        import json, torch
        import sciconfig as sc
        from sciconfig import xp

        x, square, messages = torch.ones(2, requires_grad=True), lambda x: x * x, set()
        calls = ["xp.sin(x)", "xp.add(xp.ones(2), x)", "xp.stack([x, x])", "sc.as_real([[x[0]]])"]
        for call in [*calls, "xp.take([1.0], x)", "xp.asarray(x)", *{list(TRANSFORMS)}]:
            try:
                raise AssertionError(call, eval(call))
            except sc.InvalidValueError as error:
                messages.add(str(error))
        converted = xp.asarray(sc.to_numpy(x)) + xp.from_dlpack(x.detach())
        print(json.dumps([list(messages), sc.to_numpy(converted).tolist()]))
    """
    (message,), converted = sandbox.json(script, DDE_BACKEND="jax")
    assert re.search(r"pytorch tensor.* is jax .*DDE_BACKEND=pytorch.*to_numpy", message)
    assert converted == [2, 2]


@pytest.mark.parametrize(
    ("tried", "hint"),
    [
        ("xp.relu", "'sciconfig.xp.nn.relu'"),
        ("sc.sin", "'sciconfig.xp.sin'"),
        ("xp.random", "sciconfig.rng"),
        ("xp.clamp", "'clip'"),
        ("xp.arctan2", "'atan2'"),
        ("xp.grad", "'sciconfig.grad'"),
        ("xp.solve", "'sciconfig.xp.linalg.solve'"),
        ("xp.erf", "'sciconfig.xp.special.erf'"),
        ("xp.linalg.norm", "'vector_norm'"),
        ("xp.nn.tanh", "'sciconfig.xp.tanh'"),
        ("xp.softmx", "'sciconfig.xp.nn.softmax'"),
        ("xp.sni", "'sin'"),
        ("sc.linalg", "'sciconfig.xp.linalg'"),
        ("sc.manual_seed", "'set_random_seed'"),
        ("sc.backend.tan", "'sciconfig.xp.tan'"),
        ("xp.conv", "'sciconfig.xp.nn.conv'"),
        ("xp.unfold", "'unfold'.$"),
    ],
)
def test_a_name_from_another_library_gets_ours(tried, hint):
    with pytest.raises(AttributeError, match=hint):
        eval(tried, {"sc": sc, "xp": xp})


def test_every_hint_leads_from_a_missing_name_to_one_that_exists(bkd):
    from sciconfig._util import hints

    named = re.findall(r"sciconfig\.([\w.]+)", " ".join(hints._RECIPES.values()))
    for path in (*hints._SYNONYMS, *named):
        assert eval(f"sc.{path}") is not None
    tried = " ".join([*hints._SYNONYMS.values(), *hints._RECIPES]).split()
    assert len(set(tried)) == len(tried)
    assert [name for name in tried if hasattr(xp, name)] == []


def test_the_examples_in_the_docstrings_hold(bkd):
    import doctest

    for function in (sc.as_real, sc.to_numpy, sc.stop_gradient):
        test = doctest.DocTestParser().get_doctest(function.__doc__, {}, function.__name__, "", 0)
        assert doctest.DocTestRunner().run(test) == (0, 2)
