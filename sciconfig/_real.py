"""Released pickles name this module."""

from sciconfig._api.real import Real, SharedReal

__all__ = ["Real", "SharedReal"]
