"""The conformance suite: what every backend must do, as pytest tests.

Run it on the backend in use with ``pytest --pyargs sciconfig.testing``, or make it part of your
own tests::

    from sciconfig.testing import Conformance

    class TestMyBackend(Conformance):
        pass

A backend that has complex tensors and ``under_rule`` should pass ``StandardChecks`` too.
``LoopChecks`` covers loops, batching and callbacks, and ``PlacementChecks`` a second device.
"""

import pytest

pytest.register_assert_rewrite(
    *(
        f"{__name__}.{name}"
        for name in "compilation derivatives loops ops placement standard tensors tools".split()
    )
)

from sciconfig.testing.compilation import JitChecks  # noqa: E402
from sciconfig.testing.derivatives import DerivativeChecks  # noqa: E402
from sciconfig.testing.loops import LoopChecks  # noqa: E402
from sciconfig.testing.ops import OpChecks  # noqa: E402
from sciconfig.testing.placement import PlacementChecks  # noqa: E402
from sciconfig.testing.standard import ComposedChecks, StandardChecks  # noqa: E402
from sciconfig.testing.tensors import TensorChecks  # noqa: E402

__all__ = [
    "ComposedChecks",
    "Conformance",
    "StandardChecks",
    "DerivativeChecks",
    "JitChecks",
    "LoopChecks",
    "OpChecks",
    "PlacementChecks",
    "TensorChecks",
]


class Conformance(TensorChecks, OpChecks, ComposedChecks, DerivativeChecks, JitChecks):
    """The checks that every backend must pass. They run on the backend that the process uses."""
