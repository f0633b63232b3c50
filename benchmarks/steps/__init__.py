"""The training step that is timed, written once for each contender.

A builder takes the first weights and the points, as NumPy arrays, and returns a function that
does one step, waits for it, and returns the loss from before the update.
"""
