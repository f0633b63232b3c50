"""Describes the Paddle backend without importing it."""

from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._settings.backend_names import ALIASES

SPEC = BackendSpec(
    name="paddle",
    package="sciconfig._backends.paddle",
    framework="paddle",
    install="pip install paddlepaddle",
    aliases=ALIASES["paddle"],
    distributions=("paddlepaddle", "paddlepaddle-gpu"),
    handle="paddle",
    tensor_classes=("Tensor",),
)
