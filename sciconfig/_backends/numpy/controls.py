"""How settings reach NumPy."""

from __future__ import annotations

from sciconfig._backends.contract.settings import Control, Controls
from sciconfig._backends.numpy.precision import Float
from sciconfig._backends.shared.controls import Blas, Mask
from sciconfig._backends.shared.nans import CheckNans
from sciconfig._hardware import launcher


class Devices(Mask):
    """NumPy uses no GPU, so the mask serves whatever else the program imports."""

    @property
    def picks_own_gpu(self) -> bool:  # type: ignore[override]
        """Under torchrun or horovodrun, that is a framework which counts by local rank."""
        launch = launcher.detect()
        return launcher.is_managed(launch) and launch.launcher not in launcher.ON_MPI


class Deterministic(Control):
    """NumPy has no other mode."""

    def read(self) -> bool:
        return True


# The runtime itself seeds NumPy's global generator, on every backend.
CONTROLS = Controls(
    {
        "devices": Devices(lambda: None),
        # NumPy takes no GPU memory, so every cap holds.
        "gpu_memory": Control(),
        "intra_op_threads": Blas(),
        "default_float": Float(),
        "check_nans": CheckNans(__package__),
        "deterministic": Deterministic(),
    }
)
