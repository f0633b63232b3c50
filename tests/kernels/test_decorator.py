"""What a kernel is built from and called with. None of it depends on the backend."""

import inspect
import itertools
import pickle
from collections import namedtuple

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import kernels
from sciconfig.kernels import accelerate, cache_info, hpc_wrapper, register

pytestmark = pytest.mark.filterwarnings("error")

Data = namedtuple("Data", "value reward")
X, Y = np.ones((4, 3)), np.zeros(3)


def echo(*shape):
    """A factory whose kernel tells what it was built from and what it got."""
    return lambda *args, **kwargs: (shape, args, kwargs)


def nothing(args, kwargs):
    return ()


def every_call(f, **arguments):
    """The results of passing the first few arguments by position, and the rest by name."""
    items = list(arguments.items())
    for cut in range(len(items) + 1):
        for rest in itertools.permutations(items[cut:]):
            yield f(*(value for _, value in items[:cut]), **dict(rest))


@accelerate()
def documented(x: int, *, scale=2.0) -> float:
    """Its own words."""
    return x * scale


def test_the_function_keeps_its_face():
    assert hpc_wrapper is accelerate
    assert (documented.__name__, documented.__doc__) == ("documented", "Its own words.")
    assert str(inspect.signature(documented)) == "(x: int, *, scale=2.0) -> float"
    assert pickle.loads(pickle.dumps(documented)) is documented


def test_the_setting_is_read_at_each_call():
    register("documented", lambda: lambda x, scale: "kernel")
    assert documented(1) == 2
    with sc.override(kernels="on"):
        assert documented(1) == "kernel"
    assert documented(1) == 2
    assert cache_info("documented") == (0, 1, 0, 0)


def test_nothing_loads_while_off_and_the_variable_of_di_engine_turns_it_on(sandbox):
    script = """
        import json, sys
        import sciconfig
        sciconfig.set_defaults(default_float="float64")
        leaf = "sciconfig.kernels" not in sys.modules
        from sciconfig.kernels import accelerate, register

        @accelerate()
        def f():
            return "plain"

        register("f", lambda: lambda: "kernel", backends=["np", "jax"])
        print(json.dumps([leaf, f(), "numpy" in sys.modules]))
    """
    assert sandbox.json(script) == [True, "plain", False]
    assert sandbox.json(script, ENABLE_DI_HPC="true", DDE_BACKEND="numpy") == [True, "kernel", True]


def test_the_default_shape_is_that_of_each_tensor(on):
    @accelerate()
    def f(a, b, rate=0.5):
        pass

    register("f", echo)
    assert {r[0] for r in every_call(f, a=X, b={"y": [Y]}, rate=np.float32(1))} == {((4, 3), (3,))}
    assert f(np.float32(1), 2)[0] == ((),)


def test_the_lines_of_di_engine_work_by_position_and_by_keyword(on):
    def shape_fn(args, kwargs):
        # Its TD(lambda) line gives only the first length for data that comes by keyword.
        return args[0].reward.shape if args else kwargs["data"].reward.shape[0]

    @hpc_wrapper(
        shape_fn=shape_fn,
        namedtuple_data=True,
        include_args=[0, 1, 2],
        include_kwargs=["data", "gamma", "lambda_"],
    )
    def gae(data, gamma=0.99, lambda_=0.97):
        pass

    def factory(T, B):
        return lambda value, reward, gamma=0.0, lambda_=0.0: (T, B, value is Y, gamma, lambda_)

    register("gae", factory)
    data = Data(Y, X)
    assert set(every_call(gae, data=data, gamma=0.5, lambda_=0.25)) == {(4, 3, True, 0.5, 0.25)}
    assert gae(data, lambda_=0.25) == (4, 3, True, 0.99, 0.25), "the defaults are the function's"
    assert cache_info("gae").misses == 1


def test_a_shape_fn_sees_the_call(on):
    seen = []

    @accelerate(lambda args, kwargs: seen.append((args, kwargs)) or [[1, 2], {"k": [3]}])
    def f(x, scale=1):
        pass

    @accelerate(lambda args, kwargs: kwargs["x"].shape)
    def g(x):
        pass

    register("f", echo)
    register("g", echo)
    assert f(1, scale=2)[0] == f(x=1, scale=2)[0] == ([1, 2], {"k": [3]})
    assert seen == [((1,), {"scale": 2})] * 2
    assert g(x=X)[0] == (4, 3)


@pytest.mark.parametrize(
    "kernel",
    [
        lambda x, gamma, lambda_: (x, gamma, lambda_),
        lambda x, lambda_, gamma: (x, gamma, lambda_),
        lambda a, b, c, /: (a, b, c),
        lambda a, *, gamma, lambda_: (a, gamma, lambda_),
        lambda a, **named: (a, named["gamma"], named["lambda_"]),
        lambda *args, lambda_: (*args, lambda_),
        lambda x, spare=0, gamma=0, lambda_=0: (x, gamma, lambda_),
    ],
)
def test_a_kernel_may_take_its_arguments_in_its_own_way(on, kernel):
    @accelerate()
    def f(x, gamma=0, lambda_=0):
        pass

    register("f", lambda: kernel)
    assert set(every_call(f, x=1, gamma=2, lambda_=3)) == {(1, 2, 3)}


@pytest.mark.parametrize(
    ("options", "args", "kwargs", "left_out"),
    [
        ({}, (1, 2, 3), {"d": 4}, ""),
        ({"include_args": [2, 0]}, (3, 1), {"d": 4}, "b"),
        ({"include_args": 2}, (1, 2), {"d": 4}, "c"),
        ({"include_kwargs": ["c"]}, (1,), {"c": 3}, "bd"),
        ({"include_args": [0], "include_kwargs": ["a", "c"]}, (1,), {"c": 3}, "bd"),
        ({"include_args": [], "include_kwargs": []}, (), {}, "abcd"),
    ],
)
def test_what_is_left_out_warns_once(on, recwarn, options, args, kwargs, left_out):
    @accelerate(nothing, **options)
    def f(a, b=0, c=0, *, d=0):
        pass

    register("f", echo)
    for result in every_call(lambda *a, **k: f(*a, **k, d=4), a=1, b=2, c=3):
        assert result == ((), args, kwargs)
    assert [str(w.message).split(",")[0] for w in recwarn] == [f"f was given {n}" for n in left_out]
    assert {w.filename for w in recwarn} <= {__file__}


def test_a_default_that_is_left_out_does_not_warn(on):
    @accelerate(nothing, namedtuple_data=True, include_args=[0, 1], include_kwargs=["data"])
    def f(data, gamma, nstep=1):
        pass

    register("f", echo)
    assert f(Data(1, 2), 3)[1] == (1, 2, 3)
    assert f(1, 3)[1] == (1, 3), "only a tuple has fields to spread"


def test_variable_arguments(on):
    @accelerate(nothing)
    def f(a, *more, **named):
        pass

    register("f", echo)
    assert f(1, 2, 3, z=4, lambda_=5) == ((), (1, 2, 3), {"z": 4, "lambda_": 5})
    assert f(a=1) == ((), (1,), {})


def test_a_wrong_call_gets_the_error_of_the_plain_function(on):
    register("documented", echo)
    with pytest.raises(TypeError, match=r"documented\(\) got an unexpected keyword"):
        documented(1, size=2)


def test_methods_and_subclasses(on):
    def shape_fn(args, kwargs):
        return [*args[1].shape, *args[2], args[0].mode]

    class Scatter:
        mode = "add"

        @hpc_wrapper(
            shape_fn=shape_fn,
            namedtuple_data=False,
            include_args=[0, 2],
            include_kwargs=["x", "location"],
            is_cls_method=True,
        )
        def forward(self, x, spatial_size, location):
            return "plain"

    class Child(Scatter):
        mode = "cover"

    class Other(Scatter):
        @accelerate(is_cls_method=True)
        def forward(self, *args):
            return "other", super().forward(*args)

    register("Scatter", lambda *shape: lambda x, location: (*shape, location))
    with pytest.warns(sc.ConfigWarning, match="Scatter was given spatial_size"):
        found = set(every_call(Scatter().forward, x=Y, spatial_size=(5, 6), location=7))
    assert found == {(3, 5, 6, "add", 7)}
    assert Child().forward(Y, (5, 6), 7) == (3, 5, 6, "cover", 7)
    assert Other().forward(Y, (5, 6), 7) == ("other", (3, 5, 6, "add", 7))
    assert cache_info("Scatter").misses == 2

    register("Child", lambda *shape: lambda x, location: "its own")
    with pytest.warns(sc.ConfigWarning, match="Child was given spatial_size"):
        assert Child().forward(Y, (5, 6), 7) == "its own"
    assert Scatter().forward(Y, (5, 6), 7) == (3, 5, 6, "add", 7)


def test_one_kernel_does_not_answer_for_two_methods(on):
    class Flow:
        @accelerate(is_cls_method=True)
        def forward(self):
            return "plain forward"

        @accelerate(is_cls_method=True)
        def inverse(self):
            return "plain inverse"

    register("Flow", lambda: lambda: "kernel")
    register("Flow.forward", lambda: lambda: "fast forward")
    assert Flow().forward() == "fast forward"
    with pytest.warns(sc.ConfigWarning, match=r"Register that one as 'Flow\.inverse'"):
        assert Flow().inverse() == "plain inverse"


def test_bad_input_is_named(on):
    def f(x, gamma=1):
        pass

    register("f", echo)
    for attempt, words in [
        (lambda: accelerate(lambda x: x), "with its parentheses"),
        (lambda: accelerate(f)(X, 1), "with its parentheses"),
        (lambda: accelerate((4, 3)), r"shape_fn = \(4, 3\) is not a function"),
        (lambda: accelerate(include_args=[2])(f), "has 2 positional arguments"),
        (lambda: accelerate(include_args=[1], is_cls_method=True)(f), "out of range"),
        (lambda: accelerate(include_args=[0, 0])(f), "distinct positions"),
        (lambda: accelerate(include_args=["x"])(f), "distinct positions"),
        (lambda: accelerate(include_kwargs="gamma")(f), "not a list of names"),
        (lambda: accelerate(include_kwargs=["gama"])(f), "Did you mean 'gamma'"),
        (lambda: accelerate(lambda a, k: 4)(f)(X), "The shape_fn of f gave 4"),
        (lambda: accelerate(lambda a, k: [X])(f)(X), "cannot key a kernel"),
        (lambda: register(f, echo), "as a string"),
        (lambda: register("f", "package.GAE"), "'package.module:attribute'"),
        (lambda: register("f", echo, ["pytroch"]), "Did you mean 'pytorch'"),
        (lambda: register("f", echo, []), "is not a backend"),
        (lambda: kernels.cache_info("documentd"), "Did you mean 'documented'"),
    ]:
        with pytest.raises(sc.InvalidValueError, match=words):
            attempt()
