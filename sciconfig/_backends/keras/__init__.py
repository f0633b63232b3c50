"""Keras, which is no backend: it runs on one, and keeps a float and a seed of its own."""
