"""Solvers inside and beside a ``scan`` that is long, or that runs its steps again."""

import pytest

import sciconfig as sc
from sciconfig import solvers, xp
from sciconfig.testing.tools import same

pytestmark = [
    pytest.mark.usefixtures("float64"),
    pytest.mark.filterwarnings("ignore:scan ignores checkpoint"),
]

#: Each gives ``u / a``.
DIVISIONS = {
    "cg": lambda u, a: solvers.cg(lambda x: a * x, u, tol=1e-12),
    "root": lambda u, a: solvers.root(lambda x: a * x - u, 0.0),
    "odeint": lambda u, a: solvers.odeint(lambda y, t: u / a, 0.0, [0.0, 1.0])[1],
}


def power(a, length, checkpoint):
    return sc.scan(lambda u, _: (u * a, None), 1.0, length=length, checkpoint=checkpoint)[0]


def quick_on_paddle(name):
    marker = pytest.mark.exhaustive_except(*["paddle"] * (name != "odeint"))
    return pytest.param(name, marks=marker)


each_solver = pytest.mark.parametrize("name", [*map(quick_on_paddle, DIVISIONS)])


@each_solver
def test_inside_a_checkpointed_scan(name):
    def f(a):
        def step(u, source):  # At first u is 0, so that root needs no Jacobian.
            return xp.square(DIVISIONS[name](u, a)) + source, None

        return sc.scan(step, 0.0, xp.asarray([1.0, 0.0, 0.0]), checkpoint=True)[0]

    same(sc.grad(f)(2.0), -6 / 2**7)
    same(sc.grad(sc.grad(f))(2.0), 42 / 2**8)


@each_solver
@pytest.mark.parametrize(("length", "checkpoint"), [(2, True), (130, False)])
def test_beside_a_scan(name, length, checkpoint):
    def f(a):
        return DIVISIONS[name](power(a, length, checkpoint), a)

    same(sc.grad(f)(1.0), length - 1)


@each_solver
def test_while_the_graph_of_another_scan_lives(name):
    _, pullback = sc.vjp(lambda a: power(a, 2, True), 3.0)
    same(sc.grad(lambda a: DIVISIONS[name](xp.asarray(1.0), a))(2.0), -1 / 4)
    same(pullback(1.0), 6)
