"""Describes the PyTorch backend without importing it."""

from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._settings.backend_names import ALIASES

SPEC = BackendSpec(
    name="pytorch",
    package="sciconfig._backends.torch",
    framework="torch",
    install="pip install torch",
    aliases=ALIASES["pytorch"],
    distributions=("torch",),
    handle="torch",
    tensor_classes=("Tensor",),
    engines=("mpi", "horovod", "torch"),
)
