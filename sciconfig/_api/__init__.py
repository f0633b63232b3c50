"""The functions and classes that ``sciconfig`` exports, apart from the transforms."""
