"""The Python state that a function reads besides its arguments, which a trace would freeze.

``Snapshot`` finds that state and records it. ``Guards`` tell later whether it is still the same,
``Deferred`` runs a function in it, and ``Trace`` finds what a function changes in it.
"""

from sciconfig._transforms.guards.captures import Captures
from sciconfig._transforms.guards.checks import Guards
from sciconfig._transforms.guards.deferred import Deferred
from sciconfig._transforms.guards.side_effects import Trace, without_side_effects
from sciconfig._transforms.guards.snapshot import Snapshot

__all__ = ["Captures", "Deferred", "Guards", "Snapshot", "Trace", "without_side_effects"]
