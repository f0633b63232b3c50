"""The one mutable runtime: choose a backend, plan, check and apply; and the streams."""
