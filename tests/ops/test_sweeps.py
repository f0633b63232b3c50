"""Every case of ``xp`` to third order: nested in both modes, and in one pass."""

import logging

import numpy as np
import pytest
from support import BACKEND

import sciconfig as sc
from sciconfig import xp
from sciconfig.testing.cases import STANDARD_CASES
from sciconfig.testing.orders import along_a_line, check_orders, is_smooth

pytestmark = pytest.mark.parametrize(
    "case", list(filter(is_smooth, STANDARD_CASES)), ids=lambda case: case.name
)
#: TensorFlow 1 runs the graphs of TensorFlow 2, which leaves that backend to check eager mode.
COMPILED = BACKEND != "tensorflow"


@pytest.fixture(autouse=True)
def _float64(unoptimized):
    with sc.override(default_float="float64"):
        yield


@pytest.mark.exhaustive
def test_third_order(case):
    # Where forward mode is two reverse passes, "rfr" has four orders of each rule already.
    chains = ["rrr", "fff"] if BACKEND in ("numpy", "jax", "pytorch", "paddle") else ["rfr"]
    check_orders(case, chains, COMPILED)


def test_one_pass(bkd, case, caplog):
    from sciconfig._transforms.onepass import method

    method._report.cache_clear()
    caplog.set_level(logging.INFO, "sciconfig")
    line, wanted = along_a_line(case)
    may_nest = case.kind == "other" or case.name.startswith("xp.pow-complex")
    orders = [(0,) * n for n in range(2 if may_nest else 4)]
    partials = sc.partials(lambda x: xp.reshape(line(x[0, 0]), (1, 1)), *orders)
    found = (sc.jit(partials) if COMPILED else partials)(xp.zeros((1, 1)))
    assert may_nest or [m for m in caplog.messages if "nested derivatives" in m] == []
    found = np.ravel([bkd.to_numpy(y) for y in found])
    np.testing.assert_allclose(found, wanted[: len(orders)], 2e-6, 2e-8)
