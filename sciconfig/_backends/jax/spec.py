"""Describes the JAX backend without importing it."""

from sciconfig._backends.contract.settings import BackendSpec

SPEC = BackendSpec(
    name="jax",
    package="sciconfig._backends.jax",
    framework="jax",
    install="pip install jax",
    distributions=("jax",),
    handle="jax",
    tensor_classes=("Array",),
)
