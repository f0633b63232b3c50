"""Bridges to pytest and DeepXDE."""
