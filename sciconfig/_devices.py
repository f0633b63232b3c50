"""Released pickles name this module."""

from sciconfig._api.devices import Device

__all__ = ["Device"]
