"""How settings reach NumPy."""

from __future__ import annotations

from sciconfig._backends.contract.settings import Control, Controls
from sciconfig._backends.numpy.precision import Float
from sciconfig._backends.shared.controls import Blas, Mask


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
