"""How settings reach NumPy."""

from __future__ import annotations

from sciconfig._core.protocol import Control, Controls
from sciconfig.backend._common_controls import Blas, Mask
from sciconfig.backend._numpy.precision import Float


class Deterministic(Control):
    """NumPy has no other mode."""

    def read(self) -> bool:
        return True


# The runtime itself seeds NumPy's global generator, on every backend.
CONTROLS = Controls(
    {
        "devices": Mask(lambda: None),
        # NumPy takes no GPU memory, so every cap holds.
        "gpu_memory": Control(),
        "intra_op_threads": Blas(),
        "default_float": Float(),
        "deterministic": Deterministic(),
    }
)
