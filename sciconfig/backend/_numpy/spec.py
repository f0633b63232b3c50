"""Describes the NumPy backend without importing it."""

from sciconfig._core.protocol import BackendSpec

SPEC = BackendSpec(
    name="numpy",
    package="sciconfig.backend._numpy",
    framework="numpy",
    install="pip install numpy autograd scipy",
    aliases=("np",),
    distributions=("numpy",),
)
