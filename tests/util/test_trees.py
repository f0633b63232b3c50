from collections import OrderedDict, defaultdict, namedtuple
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sciconfig as sc
from sciconfig._util.trees import MAX_DEPTH, flatten, paths, unflatten
from sciconfig.testing.tools import same

Pair = namedtuple("Pair", "left right")


def _nodes(children):
    dicts = st.dictionaries(st.text(max_size=2) | st.integers(), children, max_size=3)
    return (
        st.lists(children, max_size=3)
        | st.lists(children, max_size=3).map(tuple)
        | st.builds(Pair, children, children)
        | dicts
        | dicts.map(OrderedDict)
        | dicts.map(lambda items: defaultdict(list, items))
    )


@settings(derandomize=True, database=None, deadline=None)
@given(st.recursive(st.integers() | st.none(), _nodes, max_leaves=12))
def test_a_tree_survives_the_round_trip(tree):
    leaves, structure = flatten(tree)
    assert all(type(leaf) is int for leaf in leaves)
    assert {structure: 1}[flatten(tree)[1]]
    assert repr(unflatten(structure, leaves)) == repr(tree)
    assert repr(sc.tree_map(lambda a, b: 2 * a - b, tree, tree)) == repr(tree)


def test_dicts_are_matched_by_key():
    found = sc.tree_map(lambda a, b: a + b, {"w": 1, "b": [2]}, {"b": (20,), "w": 10})
    assert list(found.items()) == [("w", 11), ("b", [22])]


def test_trees_that_differ_are_told_where():
    with pytest.raises(sc.InvalidValueError, match=r"Tree 2\['b'\] is a list of length 1, where"):
        sc.tree_map(max, {"b": [1, 2]}, {"b": [1]})
    with pytest.raises(sc.InvalidValueError, match=r"keys \['c'\], where a dict with the keys"):
        sc.tree_map(max, {"b": 1}, {"c": 1})


@dataclass(frozen=True)
class Options:
    rate: float = 0.5


@dataclass
class Layer:
    w: object
    options: Options = Options()
    name: str = field(default="dense", metadata={"static": True})

    def __post_init__(self):
        self.w = self.w * 2

    @cached_property
    def square(self):
        return self.w * self.w

    def __call__(self, x):
        return self.square * x * self.options.rate


def test_a_dataclass_is_a_branch_only_if_it_holds_a_tensor():
    layer = Layer(np.ones(2))
    assert layer.square.tolist() == [4, 4]
    leaves, structure = flatten({"a": [layer, Options()]})
    assert leaves[1:] == [Options(), Options()]
    assert paths(structure) == ["['a'][0].w", "['a'][0].options", "['a'][1]"]
    made = unflatten(structure, [np.zeros(2) + 3, *leaves[1:]])["a"][0]
    assert (made.w.tolist(), made.square.tolist(), made.name) == ([3, 3], [9, 9], "dense")
    with pytest.raises(sc.InvalidValueError, match=r"where a Layer with \.w, \.options is needed"):
        sc.tree_map(max, layer, {"w": 1, "options": 2})


def test_a_dataclass_of_scalars_trains(bkd):
    @dataclass(frozen=True)
    class Rates:
        a: object
        b: object

    gradient = sc.jit(sc.grad(lambda r: r.a * r.a + r.b))
    rates = Rates(bkd.as_real(1.0), 1.0)
    for _ in range(2):
        rates = sc.tree_map(lambda w, g: w - 0.25 * g, rates, gradient(rates))
    same(rates.a, 0.25)
    same(rates.b, 0.5)
    same(sc.jit(lambda layer, x: layer(x))(Layer(bkd.as_real(1.5)), 2.0), 9)


@pytest.mark.backends("jax")
def test_what_is_registered_with_jax_is_a_branch(bkd):
    import optax
    from flax.core import FrozenDict
    from flax.training.train_state import TrainState

    state = TrainState.create(apply_fn=abs, params=FrozenDict(w=bkd.ones(2)), tx=optax.sgd(0.25, 1))
    assert paths(flatten(state)[1])[:2] == [".step", ".params['w']"]

    @sc.jit
    def step(state):
        return state.apply_gradients(grads=sc.grad(lambda p: bkd.reduce_sum(p["w"]))(state.params))

    same(step(step(state)).params["w"], [0.25, 0.25])
    assert len(flatten(bkd.sparse_tensor([[0, 0]], [1.0], (1, 1)))[0]) == 1


def nested(depth):
    tree = 1.0
    for _ in range(depth):
        tree = [tree]
    return tree


def test_cycles_and_great_depths_are_refused():
    ring = {"many": [0.0] * 1000}
    ring["next"] = [ring, ring]
    layer = Layer(np.ones(1))
    layer.options = layer
    calls = [sc.jit(lambda x: 1.0), sc.grad(lambda x: 1.0), lambda x: sc.tree_map(abs, x)]
    for call in calls:
        for tree, words in [(ring, "itself"), (layer, "itself"), (nested(5000), "than 200 deep")]:
            with pytest.raises(sc.InvalidValueError, match=words):
                call(tree)
        call(nested(MAX_DEPTH - 1))
    assert sc.tree_map(max, nested(MAX_DEPTH), tuple(nested(MAX_DEPTH))) == nested(MAX_DEPTH)
