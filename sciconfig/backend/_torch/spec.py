"""Describes the PyTorch backend without importing it."""

from sciconfig._core.protocol import BackendSpec

SPEC = BackendSpec(
    name="pytorch",
    package="sciconfig.backend._torch",
    framework="torch",
    install="pip install torch",
    aliases=("torch",),
    distributions=("torch",),
    handle="torch",
    engines=("mpi", "horovod", "torch"),
)
