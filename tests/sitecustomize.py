"""Python imports this at the start of each process that a test runs, since it is on their path."""

import atexit
import gc

# Importing a framework makes a million objects that all stay. Searching them for cycles takes an
# eighth of the time at the default thresholds, and another eighth at exit.
gc.set_threshold(200_000, 30)
atexit.register(gc.freeze)
