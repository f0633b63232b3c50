from collections import OrderedDict, defaultdict, namedtuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sciconfig as sc
from sciconfig._util.trees import flatten, unflatten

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
