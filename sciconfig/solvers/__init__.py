"""Differentiable solvers for linear systems, nonlinear systems and ODEs, on pytrees."""

from sciconfig.solvers._cg import cg
from sciconfig.solvers._newton import root
from sciconfig.solvers._odeint import odeint

__all__ = ["cg", "odeint", "root"]
