"""Describes the strict backend without importing it."""

from dataclasses import replace

from sciconfig._backends.numpy.spec import SPEC as _NUMPY
from sciconfig._settings.backend_names import STRICT

SPEC = replace(_NUMPY, name=STRICT, package="sciconfig._backends.strict", aliases=())
