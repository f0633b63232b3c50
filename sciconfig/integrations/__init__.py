"""Bridges to argparse, pytest and DeepXDE."""
