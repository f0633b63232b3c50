"""The ``sciconfig`` command."""
