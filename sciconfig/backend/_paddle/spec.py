"""Describes the Paddle backend without importing it."""

from sciconfig._core.protocol import BackendSpec

SPEC = BackendSpec(
    name="paddle",
    package="sciconfig.backend._paddle",
    framework="paddle",
    install="pip install paddlepaddle",
    aliases=("paddlepaddle",),
    distributions=("paddlepaddle", "paddlepaddle-gpu"),
    handle="paddle",
)
