"""All that sciconfig replaces in Paddle. ``docs/backends.md`` says for how long."""
