"""The rows of ``sciconfig.xp``: the array API standard, and a few functions beyond it."""
