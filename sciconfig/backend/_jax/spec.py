"""Describes the JAX backend without importing it."""

from sciconfig._core.protocol import BackendSpec

SPEC = BackendSpec(
    name="jax",
    package="sciconfig.backend._jax",
    framework="jax",
    install="pip install jax",
    distributions=("jax",),
    handle="jax",
)
