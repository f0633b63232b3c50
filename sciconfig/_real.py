"""Released pickles name this module."""

from sciconfig._api.floats import Real, SharedReal

__all__ = ["Real", "SharedReal"]
