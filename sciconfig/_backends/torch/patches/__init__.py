"""All that sciconfig replaces in PyTorch. ``docs/backends.md`` says for how long."""
