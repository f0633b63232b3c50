"""Python imports this at the start of each process that a test runs, since it is on their path."""

import gc

# Importing a framework makes a million objects that all stay. At the default threshold, searching
# them for cycles takes an eighth of the time.
gc.set_threshold(20_000)
