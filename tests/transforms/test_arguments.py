import copy
import inspect
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sciconfig as sc
from sciconfig._transforms import active
from sciconfig.testing.tools import same


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: sc.jit(3), "jit got 3, which is not a function"),
        (lambda: sc.laplacian(np.ones(2)), "not a function"),
        (lambda: sc.grad(abs, "w"), "argnums = 'w' is not an int"),
        (lambda: sc.grad(abs, True), "argnums = True"),
        (lambda: sc.jit(lambda x: x, 1), "has 1 positional"),
        (lambda: sc.hessian(abs, mode="foward"), "Did you mean 'forward'"),
        (lambda: sc.jacobian(abs, dims=[]), "is empty"),
        (lambda: sc.jacobian(abs, dims=[0.5]), "not an int"),
    ],
)
def test_bad_arguments_are_refused_at_once(attempt, words):
    with pytest.raises(sc.InvalidValueError, match=words):
        attempt()


def test_jit_keeps_the_name_and_works_on_a_method(bkd):
    class Scaled:
        def __init__(self, factor):
            self.factor = factor

        @sc.jit
        def apply(self, x):
            """Scale."""
            return self.factor * x

    same(Scaled(2).apply(1.5), 3)
    same(Scaled(4).apply(1.5), 6)
    assert (Scaled.apply.__name__, Scaled.apply.__doc__) == ("apply", "Scale.")


def test_a_failure_inside_leaves_no_trace_open(bkd):
    with pytest.raises(ZeroDivisionError):
        sc.jit(sc.grad(lambda x: 1 // 0))(1.0)
    sc.rng().normal()
    same(sc.jit(sc.grad(bkd.square))(1.0), 2)


def test_threads_differentiate_at_once(bkd):
    def loss(w):
        return bkd.reduce_sum(sc.laplacian(lambda x: bkd.silu(w * x))(np.float32([[0.5]])))

    step = sc.jit(sc.grad(loss))
    values = [float(w) for w in np.linspace(0.5, 2, 16)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(step, values))
    for w, gradient in zip(values, found):
        same(gradient, bkd.to_numpy(step(w)), 1e-6)


@pytest.mark.backends("jax")
def test_the_autodiff_setting_picks_the_mode(bkd):
    def doubled_thrice(x):  # JAX differentiates a while loop only in forward mode.
        return bkd.jax.lax.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, 2 * s[1]), (0, x))[1]

    gradient, x = sc.jacobian(doubled_thrice), bkd.ones((1, 1))
    with sc.override(autodiff="forward"):
        same(gradient(x), [[[8]]])
    with pytest.raises(ValueError, match="Reverse-mode"):
        gradient(x)


def test_reverse_mode_calls_the_function_once(bkd):
    calls = []
    sc.laplacian(lambda x: calls.append(x) or bkd.sin(x), mode="reverse")(bkd.ones((2, 3)))
    assert len(calls) == 1


def test_jit_is_a_decorator_with_options_too(bkd):
    @sc.jit(static_argnums=1)
    def power(x, exponent):
        return x ** int(exponent)

    same(power(3.0, 2.0), 9)
    assert str(inspect.signature(power)) == "(x, exponent)"
    assert copy.deepcopy(power) is power


PICKLED = '''
    import copy, pickle, subprocess, sys, cloudpickle
    from sciconfig import jit

    def plain(x, n=2):
        return x**n

    @jit
    @jit(static_argnums=1)
    def decorated(x, n=3):
        return x * decorated(x, n - 1) if n else 1.0

    class Model:
        @jit
        def method(self, x):
            return x + 1

    if sys.argv[1:]:
        sys.exit(pickle.loads(bytes.fromhex(sys.argv[1])) is not decorated)
    functions = [jit(plain, 1), decorated, Model().method, jit(Model().method)]
    for protocol in (2, 5):
        again = pickle.loads(pickle.dumps(functions, protocol))
        assert [f(3.0) for f in again] == [9, 27, 4, 4] and again[1] is decorated
    try:
        pickle.dumps(jit(lambda x: x))
    except (pickle.PicklingError, AttributeError):
        functions.append(jit(lambda x: -x))
    subprocess.run([sys.executable, __file__, pickle.dumps(decorated).hex()], check=True)
    code = """if 1:
        import pickle, sys, cloudpickle
        functions = pickle.loads(cloudpickle.dumps(pickle.load(sys.stdin.buffer)))
        print(*(int(f(3.0)) for f in functions), functions[1].__qualname__)"""
    subprocess.run([sys.executable, "-c", code], input=cloudpickle.dumps(functions), check=True)
    '''


def test_functions_pickle_as_their_originals_do(sandbox):
    assert sandbox.python(PICKLED, DDE_BACKEND="numpy").stdout == "9 27 4 4 -3 decorated\n"


@pytest.mark.backends("jax")
def test_the_first_trace_of_a_process_leaves_a_list_alone(bkd):
    import jax

    known = active.operands().tensor_types
    known -= {kind for kind in known if issubclass(kind, jax.core.Tracer)}
    weights = [1.0, 2.0]
    sc.jit(lambda w: sc.xp.add(*w))(weights)
    assert list(map(type, weights)) == [float, float]
