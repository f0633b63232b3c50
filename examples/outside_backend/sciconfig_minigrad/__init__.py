"""The backend for minigrad. Listing backends imports this file, so it imports no framework."""

from sciconfig.extend import BackendSpec

SPEC = BackendSpec(
    name="minigrad",
    package=__name__,
    framework="minigrad",
    install="pip install minigrad",
    distributions=("minigrad",),
)
