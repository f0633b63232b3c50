"""The settings table, its sources, the backend protocol and the one mutable runtime."""
