"""Describes the NumPy backend without importing it."""

from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._settings.backend_names import ALIASES

SPEC = BackendSpec(
    name="numpy",
    package="sciconfig._backends.numpy",
    framework="numpy",
    install="pip install numpy autograd scipy",
    aliases=ALIASES["numpy"],
    distributions=("numpy",),
)
